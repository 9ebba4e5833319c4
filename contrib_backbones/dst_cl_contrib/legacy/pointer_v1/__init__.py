"""The pointer's first design, with which models of format 1 predict and learn further."""
