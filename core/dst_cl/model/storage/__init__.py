"""Saved models, written atomically and without pickle."""
