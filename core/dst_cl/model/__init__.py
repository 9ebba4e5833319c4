"""The tracker, a conversation with it, and its storage."""
