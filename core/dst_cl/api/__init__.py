"""The public functions: thin callers of the layers below."""
