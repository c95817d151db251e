"""`omc eval`."""
