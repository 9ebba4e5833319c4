"""The default tracker: small heads that point into the states of a frozen encoder."""
