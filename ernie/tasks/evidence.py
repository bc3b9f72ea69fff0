"""A label's evidence: the passages that speak for it most, as character ranges of the user's own text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from reader.documents.pages import PagedText

PASSAGES = 3  # for each label

Range = dict[str, Any]  # `start` and `end`; of a pair, `start_b` and `end_b` too


def strongest(text: str, ranges: Sequence[Range], chances: np.ndarray) -> list[Range]:
    """The passages with the highest `chances` [passages], strongest first. None overlaps a stronger one."""
    chosen: list[Range] = []
    for index in np.argsort(-chances, kind="stable"):
        passage = ranges[index]
        if not any(_overlap(passage, other) for other in chosen):
            chosen.append(passage | {"score": float(chances[index])} | _pages(text, passage))
        if len(chosen) == PASSAGES:
            break
    return chosen


def _overlap(one: Range, other: Range) -> bool:
    """Of a pair, in both texts: a short one stands beside every piece of the other."""
    sides = [(f"start{side}", f"end{side}") for side in ("", "_b") if f"start{side}" in one.keys() & other.keys()]
    return all(one[start] < other[end] and other[start] < one[end] for start, end in sides)


def _pages(text: str, passage: Range) -> Range:
    if not isinstance(text, PagedText):
        return {}
    return {"page": text.page_of(passage["start"]), "last_page": text.page_of(max(passage["end"] - 1, 0))}
