"""From each word's scores as a value's start, end and inside, to the spans that might be a field's values."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ernie.tasks.fields.field import Field
from ernie.tasks.fields.mentions import FINDERS, Value
from ernie.tasks.fields.text import FieldText, Span

START, END, INSIDE = ROLES = range(3)
BEST_EDGES = 24  # starts, and as many ends, that are paired
MAX_WORDS = 100  # of one value
MAX_SPANS, MAX_MENTIONS = 30, 40  # for one field of one document
MAX_GAP = 12.0  # in logits; a span so far behind the best one is left out


class Proposal(NamedTuple):
    """One place at which a document might state one value."""

    field: int
    value: Value
    span: Span | None  # a choice has none
    reading: str = ""  # how the value was got from the span, where there are several ways


class Located(NamedTuple):
    """A training document's values, by field."""

    values: list[list[Value]]
    spans: list[list[list[Span]]]  # for each value, wherever it occurs

    @classmethod
    def of(cls, fields: Sequence[Field], label: dict[str, str | list[str]], text: FieldText) -> "Located":
        values = [field.values(label[field.name], text.text) for field in fields]
        return cls(
            values, [[field.locate(one, text) for one in own] for field, own in zip(fields, values, strict=True)]
        )


def span_scores(logits: np.ndarray, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """`logits` [words, roles] are one field's. A span needs a good start and end, and likely words between."""
    outside = np.append(0, np.cumsum(np.logaddexp(0, -logits[:, INSIDE]), dtype=float))
    between = (outside[lasts + 1] - outside[firsts]) / np.sqrt(lasts - firsts + 1)
    return (logits[firsts, START] + logits[lasts, END] - between) / 2


def propose(number: int, field: Field, text: FieldText, logits: np.ndarray) -> list[Proposal]:
    """For the field with that number, from its `logits` [words, roles]."""
    if field.type == "choice":
        return [Proposal(number, Value(key, field.spellings[key]), None) for key in field.choices]
    proposals, typed = [], np.zeros(len(text), bool)
    if field.type in FINDERS and (mentions := text.mentions(field.type)):
        spans = np.array([text.span_of(one.start, one.end) for one in mentions])
        for at in np.argsort(-span_scores(logits, *spans.T), kind="stable")[:MAX_MENTIONS]:
            first, last = spans[at].tolist()
            proposals += [Proposal(number, value, (first, last), name) for name, value in field.readings(mentions[at])]
            typed[first : last + 1] = True
    if field.type == "text" or field.has_other_values:
        for first, last in _best_spans(logits, text.is_content & ~typed, MAX_SPANS if field.type == "text" else 3):
            proposals.append(
                Proposal(number, text_value(text, first, last), (first, last), "" if field.type == "text" else "text")
            )
    return proposals


def text_value(text: FieldText, first: int, last: int) -> Value:
    return Value(text.key_of(first, last), " ".join(text.text[slice(*text.characters(first, last))].split()))


def _best_spans(logits: np.ndarray, allowed: np.ndarray, count: int) -> Iterable[list[int]]:
    words = np.flatnonzero(allowed)
    starts, ends = (words[np.argsort(-logits[words, role], kind="stable")[:BEST_EDGES]] for role in (START, END))
    reach = np.arange(MAX_WORDS)
    pairs = [np.stack(np.meshgrid(starts, ends), -1).reshape(-1, 2)]
    for edges, role, sign in ((starts, END, 1), (ends, START, -1)):  # a strong edge gets its best partner, however weak
        near = np.clip(edges[:8, None] + sign * reach, 0, len(allowed) - 1)
        best = np.where(allowed[near], logits[near, role] - 0.05 * reach, -np.inf).argmax(1)
        pairs.append(np.sort(np.stack([edges[:8], near[np.arange(len(near)), best]], 1), 1))
    spans = np.unique(np.concatenate(pairs), axis=0)
    spans = spans[(spans[:, 0] <= spans[:, 1]) & (spans[:, 1] - spans[:, 0] < MAX_WORDS)]
    scores = span_scores(logits, *spans.T)
    order = np.argsort(-scores, kind="stable")[:count]
    return spans[order[scores[order] > scores.max(initial=-np.inf) - MAX_GAP]].tolist()
