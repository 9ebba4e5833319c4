"""`run` and `learn`: thin callers of the layers below."""
