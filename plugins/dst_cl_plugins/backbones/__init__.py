"""Trackers from the two papers."""
