"""Only what stored models of earlier designs need."""
