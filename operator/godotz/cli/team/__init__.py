"""`omc team`."""
