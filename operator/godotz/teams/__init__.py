"""What a team may know of the objects that govern its namespace, and how a command learns it."""
