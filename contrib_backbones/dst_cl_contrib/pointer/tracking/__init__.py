"""Following conversations: routing, beliefs, and the exported reader."""
