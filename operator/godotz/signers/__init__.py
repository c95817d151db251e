"""Changes of people and of their keys: what a change of the trust root would undo, and how to prevent that."""
