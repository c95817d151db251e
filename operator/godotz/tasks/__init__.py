"""A run's agents as tasks: what is ready, what decides the end, and the same for beads and taskdog."""
