"""Fine-tunes ERNIE and ERNIE-Doc encoders on whole documents. Paddle is imported only when it is needed."""

import tokenization  # noqa: F401 (first, so that its aliases see every module load)

# isort: split
from ernie import models
from ernie.api import (
    audit,
    auto,
    check,
    drift,
    embed,
    evaluate,
    export,
    load,
    load_tokenizer,
    predict,
    review,
    serve,
    suggest,
    text,
    train,
)
from tokenization.errors import InputError

__version__ = "0.2.0"
__all__ = [
    "DocumentClassifier",
    "DocumentEmbedder",
    "InputError",
    "audit",
    "auto",
    "check",
    "drift",
    "embed",
    "evaluate",
    "export",
    "load",
    "load_tokenizer",
    "models",
    "predict",
    "review",
    "serve",
    "suggest",
    "text",
    "train",
]


def __getattr__(name: str) -> type:
    if name not in ("DocumentClassifier", "DocumentEmbedder"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ernie import estimators  # scikit-learn is slow to import

    return getattr(estimators, name)
