"""What both estimators share: texts from any kind of column, and an engine that is no part of their state."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from ernie.tasks import Example
from ernie.tasks.base import example_of_row
from ernie.tasks.embedding import Embedding
from reader.given_rows import rows_of
from reader.options import ReadOptions
from reader.tables.columns import column_index
from reader.tables.table import listing
from tokenization.errors import InputError


class TextEstimator(BaseEstimator):
    _loaded: Any = None  # opened on first use, so that a copy or a pickle holds no Paddle object

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_loaded"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags

    def _note_columns(self, X: Any) -> None:
        """As scikit-learn's own estimators do, for a DataFrame."""
        for name in ("feature_names_in_", "n_features_in_"):
            self.__dict__.pop(name, None)
        if (columns := list(getattr(X, "columns", ()))) and all(isinstance(name, str) for name in columns):
            self.feature_names_in_, self.n_features_in_ = np.array(columns, object), len(columns)

    def _examples(self, X: Any) -> list[Example]:
        """A DataFrame's columns are taken by the names that `fit` saw, so a pair cannot be swapped unnoticed."""
        names = list(getattr(self, "feature_names_in_", ()))
        if names and hasattr(X, "columns") and list(X.columns) != names:
            if missing := [name for name in names if name not in X.columns]:
                if len(names) == len(X.columns) == 1:
                    return examples_of(X)
                raise InputError(f"X lacks the column {missing[0]!r}, which `fit` was given. Add it.")
            X = X[names]
        return examples_of(X)


def examples_of(texts: Any) -> list[Example]:
    """From a list, an array or a column. Two columns are pairs."""
    if isinstance(texts, str | bytes):
        raise InputError("Expected a list of texts, not one text. Use [text].")
    rows = np.asarray(texts.to_numpy() if hasattr(texts, "to_numpy") else list(texts), object)
    if rows.ndim > 2 or (rows.ndim == 2 and rows.shape[1] > 2):
        raise InputError(
            f"Expected a column of texts, or two for pairs, not the shape {rows.shape}. Choose the column, "
            "or give DocumentClassifier `text_column` and `feature_columns`."
        )
    items: Sequence[Any] = (rows[:, 0] if rows.shape[1:] == (1,) else rows).tolist()
    return [Embedding().example_of(item, index) for index, item in enumerate(items)]


def examples_by_name(X: Any, columns: Mapping[str, str], required: bool = False) -> list[Example]:
    """From a DataFrame or a list of rows. Unless the text's column is `required`, a usual name can stand in."""
    options, examples = ReadOptions(preferred=columns), list[Example]()
    for index, row in enumerate(rows_of(X) if hasattr(X, "columns") else [X] if isinstance(X, str) else X):
        if not isinstance(row, Mapping):
            named = listing([*options.columns().values(), *options.features])
            raise InputError(f"X needs the column(s) {named}. Give a DataFrame, or a list of mappings.")
        if required and not examples and (text := columns.get("text_column")):
            for name in [text] if text in row else text.split(","):
                column_index("X", list(map(str, row)), "text_column", name)
        examples.append(example_of_row(row, index, columns))
    return examples
