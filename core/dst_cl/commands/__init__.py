"""`dst-cl run` and `dst-cl learn`, and the options and output that commands share."""
