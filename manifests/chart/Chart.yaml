apiVersion: v2
name: godotz
description: A GitOps operator for fleets of LLM agents, budgeted, durable and behind a signed gate.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
