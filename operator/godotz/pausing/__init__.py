"""Pausing the cluster, a namespace or a run: what is stored, and what a command or a page does."""
