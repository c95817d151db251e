"""Git as the source of truth: fetching, reading a commit, and planning what it changes in the cluster."""
