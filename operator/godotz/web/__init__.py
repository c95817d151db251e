"""The page of `omc ui`. It reads with its user's own credentials, and writes nothing."""
