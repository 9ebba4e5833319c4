"""A tracker in use: teach it users' own dialogues, check it, apply it, and erase from it."""
