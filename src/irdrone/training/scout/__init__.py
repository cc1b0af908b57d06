"""Training `scout`."""
