"""Fine-tunes ERNIE and ERNIE-Doc encoders on whole documents. Paddle is imported only when it is needed."""

from ernie.api import evaluate, export, load, predict, train
from tokenization.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "evaluate", "export", "load", "predict", "train"]
