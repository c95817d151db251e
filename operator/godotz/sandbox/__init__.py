"""Runs untrusted programs under bubblewrap: no capabilities, a read-only root, and one guarded way out."""
