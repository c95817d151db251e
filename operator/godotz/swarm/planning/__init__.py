"""An orchestrator's plan: the specialists that it may choose from, and who takes its items in which order."""
