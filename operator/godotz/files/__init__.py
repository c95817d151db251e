"""Reads users' YAML, from a folder or a commit, into checked manifests that remember their lines."""
