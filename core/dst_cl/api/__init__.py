"""The pipeline that `run`, `learn` and any other workflow call."""
