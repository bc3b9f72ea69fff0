"""The Paddle half of the models. Start at `encoder.py`."""

from ernie.runtime import start_paddle

start_paddle()  # before any module here imports Paddle
