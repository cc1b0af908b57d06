"""Networks and their weight files. Needs torch."""
