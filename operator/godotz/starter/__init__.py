"""The repository that `omc init` writes."""
