"""Warnings about users' data, and the analysis of a tracker's errors."""
