"""Named continual-learning methods."""
