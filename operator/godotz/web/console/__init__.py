"""What the console shows. It is read with the caller's own rights, and nothing here writes."""
