"""Penalties and gradient projections."""
