"""A model as a table of weights: writing one, and reading it back to verify it."""
