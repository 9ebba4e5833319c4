"""Backbones from outside the two papers. They use the public hooks alone."""
