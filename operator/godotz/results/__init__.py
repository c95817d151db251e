"""How often work is accepted, and what an accepted result costs."""
