"""A run over a stream of tasks, and the folder that it leaves."""
