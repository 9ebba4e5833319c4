"""What both commands and reports tell their readers."""

SYNTHETIC = "This data is synthetic: it shows that things work, and is not a benchmark."
