"""The parts of the workflow. All of it runs under Temporal's replay, so it has no I/O, clock or randomness."""
