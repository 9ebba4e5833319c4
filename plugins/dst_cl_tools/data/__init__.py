"""Downloading, checking and converting data."""
