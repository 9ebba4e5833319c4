"""Readers of dialogue files."""
