"""Dialogues in: the data model and its files."""
