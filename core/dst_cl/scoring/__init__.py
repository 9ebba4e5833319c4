"""Scores out: the one scorer, and the metrics over a stream."""
