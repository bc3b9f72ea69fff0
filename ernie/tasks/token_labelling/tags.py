"""Tags and entities. Any of IO, IOB1, BIO, BIOES and BILOU is read as the CoNLL evaluation reads it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ernie.tasks.numerics import f_score

Span = list[Any]  # start, end, label


def is_tag(tag: str) -> bool:
    return tag == "O" or (len(tag) > 2 and tag[0] in "BIESLUM" and tag[1] in "-_")


def entities_in(tags: Sequence[str]) -> list[Span]:
    """Spans of positions. An I that follows nothing of its kind starts an entity too."""
    spans: list[Span] = []
    is_open = False
    for index, tag in enumerate(tags):
        if tag == "O":
            is_open = False
            continue
        role, label = (tag[0], tag[2:]) if is_tag(tag) else ("I", tag)
        if is_open and role not in "BSU" and spans[-1][2] == label:
            spans[-1][1] = index + 1
        else:
            spans.append([index, index + 1, label])
        is_open = role not in "ESLU"
    return spans


def in_characters(tags: Sequence[str], words: Sequence[Sequence[int]]) -> list[Span]:
    return [[words[start][0], words[stop - 1][1], label] for start, stop, label in entities_in(tags)]


def bio_tags(labels: set[str]) -> list[str]:
    return ["O", *(f"{role}-{label}" for label in sorted(labels) for role in "BI")]


def entity_scores(expected: Sequence[Sequence[Span]], found: Sequence[Sequence[Span]]) -> dict[str, float]:
    """Over all documents. An entity is right only if its range and its label are."""
    right = sum(
        len(set(map(tuple, ours)) & set(map(tuple, theirs))) for ours, theirs in zip(found, expected, strict=True)
    )
    found_count, expected_count = sum(map(len, found)), sum(map(len, expected))
    return {
        "f1": f_score(right, found_count, expected_count),
        "precision": right / max(found_count, 1),
        "recall": right / max(expected_count, 1),
    }
