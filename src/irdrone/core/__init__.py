"""Types and arithmetic that every other package shares."""
