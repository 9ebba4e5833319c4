"""A sequence-to-sequence tracker, as most papers since 2021 have."""
