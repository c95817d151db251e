"""The tries of one task: retries, repeats, escalation, redoing after a conflict, and the best of several attempts."""
