"""Labels, batches and losses, and the starter's recipe and command."""
