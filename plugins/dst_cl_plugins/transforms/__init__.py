"""Changes to a built model."""
