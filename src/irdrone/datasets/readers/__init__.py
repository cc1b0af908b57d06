"""One module per label format, and what they share."""
