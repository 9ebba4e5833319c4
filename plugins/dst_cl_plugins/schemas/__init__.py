"""Readers of the files in which engineers already describe their slots."""
