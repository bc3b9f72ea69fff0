"""A model in use: whether its documents have changed, and whether a new model is better."""
