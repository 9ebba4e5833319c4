"""Tools around training: comparisons, reports, many runs at once, and data commands."""
