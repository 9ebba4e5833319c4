"""A synthetic stream that needs no download."""
