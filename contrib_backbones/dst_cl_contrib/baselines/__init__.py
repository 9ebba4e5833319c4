"""The four baselines of TRADE's table 2: MDBT, GLAD, GCE and SpanPtr."""
