"""An experiment: a stream of tasks, scored after each, in a folder that can be resumed."""
