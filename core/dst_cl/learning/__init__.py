"""A tracker learns: one task at a time, with any method."""
