"""godotz: a GitOps operator for fleets of LLM agents."""
