"""Planning and doing the runs of a comparison."""
