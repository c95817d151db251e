"""Alerts: what is worth telling, what has been told, and the sending."""
