"""Fine-tunes ERNIE and ERNIE-Doc encoders on whole documents. Paddle is imported only when it is needed."""

import tokenization  # noqa: F401 (first, so that its aliases see every module load)

# isort: split
from ernie import models
from ernie.api import auto, check, embed, evaluate, export, load, load_tokenizer, predict, serve, train
from tokenization.errors import InputError

__version__ = "0.2.0"
__all__ = [
    "InputError",
    "auto",
    "check",
    "embed",
    "evaluate",
    "export",
    "load",
    "load_tokenizer",
    "models",
    "predict",
    "serve",
    "train",
]
