"""`dst-cl serve`: a stateless HTTP server for a tracker, and a page to talk to it."""
