"""The web page and its API, which need the `serve` extra."""
