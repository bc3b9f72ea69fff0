"""Labels as scikit-learn's users hold them, and as the text that a model stores."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.multiclass import type_of_target

from reader.tables.cells import label_text
from tokenization.errors import InputError


class EncodedLabels(NamedTuple):
    rows: list[Any]  # each row's label, or list of labels, as text
    classes: np.ndarray  # in their own type
    names: list[str]  # the same as text
    form: str  # "one" label a row, "lists" of labels, or the dtype of a matrix of 0s and 1s


def encode_labels(y: Any) -> EncodedLabels:
    values = y.to_numpy() if hasattr(y, "to_numpy") else y.toarray() if hasattr(y, "toarray") else y
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        values = values[:, 0]
    rows = list(values)
    for index, label in enumerate(rows):
        if any(map(_is_missing, label if _is_several(label) else [label])):
            raise InputError(f"y[{index}]: the label is missing. Give the row one, or leave it out.")
    if rows and all(map(_is_several, rows)):
        if (
            len(set(map(len, rows))) == 1
            and type_of_target(marks := np.array(list(map(list, rows)))) == "multilabel-indicator"
        ):
            form, classes = marks.dtype.str, np.array(getattr(y, "columns", range(marks.shape[1])))
        else:
            binarizer = MultiLabelBinarizer()
            marks, form, classes = binarizer.fit_transform(rows), "lists", binarizer.classes_
        names = _names(classes)
        return EncodedLabels(
            [sorted(names[index] for index in np.flatnonzero(row)) for row in marks], classes, names, form
        )
    if len({isinstance(label, str) for label in rows}) > 1:
        raise InputError("Some labels are text and some are not. Give them all one type.")
    labels = values if isinstance(values, np.ndarray) else np.array(rows)
    if labels.dtype.kind == "f" and type_of_target(labels) == "continuous":
        raise InputError("The labels are continuous numbers, not classes. Use `ernie auto --task regression`.")
    classes, codes = np.unique(labels, return_inverse=True)
    names = _names(classes)
    return EncodedLabels([names[code] for code in codes], classes, names, "one")


def _names(classes: np.ndarray) -> list[str]:
    names = [label_text(str(label)) for label in classes]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"Two labels both read as {twice!r}. Spell them alike, or more differently.")
    return names


def _is_several(label: Any) -> bool:
    return isinstance(label, Collection) and not isinstance(label, str | bytes)


def _is_missing(label: Any) -> bool:
    return not label.strip() if isinstance(label, str) else str(label) in ("None", "nan", "<NA>")
