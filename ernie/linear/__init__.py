"""Linear models on words and on frozen vectors, and the weights that blend them. Needs no Paddle."""
