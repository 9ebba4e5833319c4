"""Atomic writes, and tensors on disk without pickle."""
