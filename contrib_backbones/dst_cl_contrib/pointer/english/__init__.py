"""Every word list and rule of English."""
