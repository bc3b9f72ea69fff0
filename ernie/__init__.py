"""Fine-tunes ERNIE and ERNIE-Doc encoders on whole documents. Paddle is imported only when it is needed."""

from ernie.api import check, evaluate, export, load, predict, serve, train
from tokenization.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "check", "evaluate", "export", "load", "predict", "serve", "train"]
