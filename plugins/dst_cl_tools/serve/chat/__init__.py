"""`/v1/chat/completions`: the tracker makes the calls it is sure of, and hands over the rest."""
