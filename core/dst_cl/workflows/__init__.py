"""`run` and `learn`, the two workflows around `Pipeline`."""
