"""Training a starter for the pointer from public data."""
