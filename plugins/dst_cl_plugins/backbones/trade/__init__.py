"""TRADE (Wu et al., 2019)."""
