"""Swarms: the graph and its rules, the grant that freezes it, and the workflow and worker that run it."""
