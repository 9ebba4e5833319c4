"""Downloading, loading, checking and converting data."""
