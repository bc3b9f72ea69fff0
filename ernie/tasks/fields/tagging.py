"""Between an encoder's tokens and the words of a `FieldText`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ernie.tasks.base import Document, Output
from ernie.tasks.fields.proposals import END, INSIDE, ROLES, START, Located
from ernie.tasks.fields.text import FieldText
from ernie.tasks.tokens import collect, tokens_within

UNREAD = -20.0  # the logit of a word that the encoder did not read
WITHIN_TOKEN = 2.0  # taken off the logit of an edge that would cut a token
EDGE_WEIGHT = 4.0  # of a value's first and last token in the loss, since they are so few


class Mark(NamedTuple):
    """Characters that state a value of a field."""

    field: int
    start: int
    end: int
    weight: float  # 0 where they may or may not be what the person meant


def marks_of(located: Located, text: FieldText) -> list[Mark]:
    """The occurrences of a value share its weight. Where a value was not found, it might be anywhere."""
    marks = [Mark(field, 0, len(text.text), 0.0) for field, own in enumerate(located.spans) if not all(own)]
    for field, own in enumerate(located.spans):
        for spans in sorted(own, key=len, reverse=True):
            marks += [
                Mark(field, int(text.starts[first]), int(text.ends[last]), len(spans) ** -0.5) for first, last in spans
            ]
    return marks


def role_targets(offsets: np.ndarray, marks: Iterable[Mark], fields: int) -> tuple[np.ndarray, np.ndarray]:
    """[tokens, fields * roles] twice: whether a token has that role, and its weight in the loss. A later mark wins."""
    targets = np.zeros((len(offsets), fields, len(ROLES)), np.float32)
    weights = np.ones_like(targets)
    for field, start, end, weight in marks:
        if tokens := tokens_within(offsets, start, end):
            first, last = tokens[0], tokens[-1]
            weights[first : last + 1, field] = weight
            if weight:
                targets[first, field, START] = targets[last, field, END] = targets[first : last + 1, field, INSIDE] = 1
                weights[first, field, START] = weights[last, field, END] = EDGE_WEIGHT * weight
    return targets.reshape(-1, fields * len(ROLES)), weights.reshape(-1, fields * len(ROLES))


def word_logits(document: Document, scored: Sequence[Output], starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """[words, fields, roles], for words with these characters in the document's text."""
    assert document.offsets is not None
    offsets = document.offsets[0]
    logits, was_read = collect(scored, "role_logits", len(offsets))
    logits = np.where(was_read[:, None], logits, UNREAD).reshape(
        len(offsets), logits.shape[1] // len(ROLES), len(ROLES)
    )
    if not len(offsets):
        return np.full((len(starts), *logits.shape[1:]), UNREAD)
    firsts = np.minimum(np.searchsorted(offsets[:, 1], starts, "right"), len(offsets) - 1)
    lasts = np.maximum(np.searchsorted(offsets[:, 0], ends) - 1, 0)
    found = logits[firsts]
    found[:, :, START] -= WITHIN_TOKEN * (offsets[firsts, :1] < starts[:, None])
    found[:, :, END] = logits[lasts, :, END] - WITHIN_TOKEN * (offsets[lasts, 1:] > ends[:, None])
    return found
