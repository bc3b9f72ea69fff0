"""`ernie auto`: the best blend of word models and encoders that a time limit allows."""
