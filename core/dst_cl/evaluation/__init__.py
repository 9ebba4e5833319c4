"""The scorer, the metrics over a stream, and the regression gate."""
