"""The modules that have weights, and the tensors that they read."""
