"""Three tiers of memory: recall and the vault, in the object store, and an index of a workspace's code."""
