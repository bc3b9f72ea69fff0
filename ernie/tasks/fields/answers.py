"""A document's scored values -> their probabilities -> the answer, as JSON or as a row of the sheet."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ernie.tasks.base import Prediction
from ernie.tasks.fields.field import Field
from ernie.tasks.fields.proposals import Proposal
from ernie.tasks.fields.text import FieldText, text_key
from reader.documents.pages import PagedText

MAX_VALUES = 12  # of one field, that are kept for a document
MIN_LISTED, MAX_ALTERNATIVES = 0.01, 3  # the probability and the number of the values that are listed but not given
DETAILS = ("probability", "accepted", "page", "text")

Entry = dict[str, Any]  # one value of an answer


class ScoredValues(NamedTuple):
    """A document's different values, each at the place that states it best."""

    proposals: list[Proposal]  # by field, and within one the best first
    scores: np.ndarray  # [values], logits against "no value"

    @classmethod
    def of(cls, proposals: Sequence[Proposal], scores: np.ndarray, pooled: bool) -> "ScoredValues":
        """With `pooled`, a value scores as the log-sum-exp of its places, and otherwise as the best."""
        best: dict[tuple[int, str], tuple[Proposal, float]] = {}
        for at in np.argsort(-scores, kind="stable"):
            one, score = proposals[at], float(scores[at])
            first, total = best.get((one.field, one.value.key), (one, -np.inf))
            best[one.field, one.value.key] = first, np.logaddexp(total, score) if pooled else max(total, score)
        ranked = sorted(best.values(), key=lambda pair: (pair[0].field, -pair[1]))
        fields = np.array([one.field for one, _ in ranked], int)
        ranks = np.arange(len(ranked)) - np.searchsorted(fields, fields)
        kept = [pair for pair, rank in zip(ranked, ranks, strict=True) if rank < MAX_VALUES or pair[0].span is None]
        return cls([one for one, _ in kept], np.array([score for _, score in kept]))

    def rivals(self, fields: Sequence[Field]) -> np.ndarray:
        """[values, values], whether two exclude each other: one is part of the other, or their field has one value."""
        numbers = np.array([one.field for one in self.proposals], int)
        first, last = np.array([one.span or (0, -1) for one in self.proposals], int).reshape(-1, 2).T
        is_single = np.array([not fields[number].several for number in numbers], bool)
        overlap = (first[:, None] <= last) & (first <= last[:, None])
        keys = [one.value.key if fields[one.field].type == "text" else "" for one in self.proposals]
        for at, other in zip(*np.nonzero((numbers[:, None] == numbers) & ~is_single), strict=True):
            if _is_part(keys[at], keys[other]):
                overlap[at, other] = overlap[other, at] = True
        return (numbers[:, None] == numbers) & (overlap | is_single) & ~np.eye(len(numbers), dtype=bool)


def _is_part(key: str, whole: str) -> bool:
    """Such as a company's short name in its full one. 5 is no part of 15."""
    at = whole.find(key) if len(key) > 2 else -1
    return (
        at >= 0
        and not (key[0].isdigit() and whole[:at][-1:].isdigit())
        and not (key[-1].isdigit() and whole[at + len(key) :][:1].isdigit())
    )


def log_odds(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """[values], against "no value" and the rivals together."""
    return scores - np.log1p(rivals @ np.exp(np.minimum(scores, 50)))


def entries_of(
    fields: Sequence[Field], text: FieldText, values: ScoredValues, chances: np.ndarray
) -> dict[str, list[Entry]]:
    """By field, likeliest first. Rivals' probabilities are scaled down where they add up to more than 1."""
    rivals, entries = values.rivals(fields), {field.name: list[Entry]() for field in fields}
    chances = chances / np.maximum(1, chances + (rivals * np.minimum(chances, chances[:, None])).sum(1))
    for at in np.argsort(-chances, kind="stable")[: np.count_nonzero(chances >= MIN_LISTED)]:
        number, value, span, _ = values.proposals[at]
        entry: Entry = {"value": fields[number].spelt(value)}
        if span:
            start, end = text.characters(*span)
            entry |= {"text": text.text[start:end], "start": start, "end": end}
            entry |= {"page": text.text.page_of(start)} if isinstance(text.text, PagedText) else {}
        entries[fields[number].name].append(entry | {"probability": float(chances[at])})
    return entries


def given_and_other(field: Field, entries: Sequence[Entry], threshold: float) -> tuple[list[Entry], list[Entry]]:
    """The values that the answer gives, and the next likeliest."""
    given, others = list[Entry](), list[Entry]()
    for entry in entries:
        overlaps = any("start" in one and one["start"] < entry["end"] and entry["start"] < one["end"] for one in given)
        overlaps |= field.type == "text" and any(
            _is_part(*sorted(map(text_key, (one["value"], entry["value"])), key=len)) for one in given
        )
        fits = entry["probability"] >= threshold and not overlaps and (field.several or not given)
        (given if fits else others).append({key: own for key, own in entry.items() if key != "accepted"})
    return given, others[:MAX_ALTERNATIVES]


def listed(answer: Prediction, name: str) -> list[Entry]:
    """All the values that an answer has for a field, likeliest first."""
    return sorted([*answer["fields"][name], *answer["alternatives"].get(name, ())], key=lambda one: -one["probability"])


def sheet_row(answer: Prediction) -> dict[str, Any]:
    """A cell is as likely as its least likely value, and accepted only if all are."""
    row = {"document.id" if "id" in answer["fields"] else "id": answer["id"]} | {
        name: "; ".join(one["value"] for one in own) for name, own in answer["fields"].items()
    }
    for name, own in answer["fields"].items():
        judged = own or [answer["empty"][name]]
        pages = [one["page"] for one in own if "page" in one]
        details = (
            min(one["probability"] for one in judged),
            all(one["accepted"] for one in judged) if "accepted" in judged[0] else None,
            pages[0] if len(pages) == 1 else "; ".join(map(str, pages)),
            "; ".join(one["text"] for one in own if "text" in one),
        )
        row |= {f"{name}.{detail}": value for detail, value in zip(DETAILS, details, strict=True)}
    return row
