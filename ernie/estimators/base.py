"""What both estimators share: texts from any kind of column, and an engine that is no part of their state."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ernie.tasks import Example
from ernie.tasks.embedding import Embedding
from tokenization.errors import InputError


class TextEstimator(BaseEstimator):
    _loaded: Any = None  # opened on first use, so that a copy or a pickle holds no Paddle object

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_loaded"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags


def examples_of(texts: Any) -> list[Example]:
    """From a list, an array or a column. Two columns are pairs."""
    if isinstance(texts, str | bytes):
        raise InputError("Expected a list of texts, not one text. Use [text].")
    rows = np.asarray(texts.to_numpy() if hasattr(texts, "to_numpy") else list(texts), object)
    if rows.ndim > 2 or (rows.ndim == 2 and rows.shape[1] > 2):
        raise InputError(
            f"Expected a column of texts, or two for pairs, not the shape {rows.shape}. Choose the column."
        )
    items: Sequence[Any] = (rows[:, 0] if rows.shape[1:] == (1,) else rows).tolist()
    return [Embedding().example_of(item, index) for index, item in enumerate(items)]
