"""What the ranker knows of each proposal. Stored models depend on every rule here."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ernie.linear.fields.cues import Cues, hashed, joined, log_bucket, slots
from ernie.linear.fields.known_values import KnownValues
from ernie.tasks.fields.field import Field
from ernie.tasks.fields.proposals import END, INSIDE, START, Proposal, span_scores

OTHER_PLACES = 6  # of the same value, whose neighbours count too
SHARED_MEASURES = 12
SHARED = -1  # in place of a field's number, for what all fields learn together


class ProposalFeatures(NamedTuple):
    slots: np.ndarray  # [proposals, n]
    values: np.ndarray  # [proposals, n] float32


def proposal_features(
    fields: Sequence[Field], proposals: Sequence[Proposal], cues: Cues, logits: np.ndarray, known: KnownValues
) -> ProposalFeatures:
    """For one document's proposals that have a span. `logits` [words, fields, roles] are the tagger's."""
    numbers = np.array([one.field for one in proposals], int)
    first, last = np.array([one.span for one in proposals], int).reshape(-1, 2).T
    scores = np.zeros(len(proposals))
    for number in np.unique(numbers):
        own = numbers == number
        scores[own] = span_scores(logits[:, number], first[own], last[own])
    general = _general(fields, proposals, cues, known, numbers, first, last, scores)
    measures, bags = _measures(logits, numbers, first, last, scores), _bags(proposals, cues, first, last)
    categories = np.stack([np.asarray(one).astype(np.uint64) for one in (*general, *_wording(cues, first, last))], 1)
    field, kind = numbers[:, None], np.array([fields[number].type == "text" for number in numbers], int)[:, None]
    blocks = [
        (slots(field, 0, np.arange(categories.shape[1]), categories), 1.0),
        (slots(SHARED - kind, 0, np.arange(len(general)), categories[:, : len(general)]), 1.0),
        (slots(field, 1, np.arange(measures.shape[1])), measures),
        (slots(SHARED + 0 * field, 1, np.arange(SHARED_MEASURES)), 2 * measures[:, :SHARED_MEASURES]),
        *((slots(field, 2 + index, words), weight * (words > 0)) for index, (words, weight) in enumerate(bags)),
    ]
    values = [np.broadcast_to(np.asarray(own, np.float32), where.shape) for where, own in blocks]
    return ProposalFeatures(np.hstack([where for where, _ in blocks]), np.hstack(values))


def _measures(
    logits: np.ndarray, numbers: np.ndarray, first: np.ndarray, last: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """[proposals, SHARED_MEASURES + 2 * fields]: the tagger's scores for the span, its rivals and other fields."""
    best, every = np.full(logits.shape[1], -12.0), np.arange(len(numbers))
    np.maximum.at(best, numbers, scores)
    as_each_field = (logits[first, :, START] + logits[last, :, END]) / 2
    rivals = as_each_field.copy()
    rivals[every, numbers] = -12
    beside = [logits[np.clip(at, 0, len(logits) - 1), numbers, INSIDE] for at in (first - 1, last + 1)]
    edges = [logits[first, numbers, START], logits[last, numbers, END], logits[(first + last) // 2, numbers, INSIDE]]
    columns = [
        scores,
        np.maximum(scores, -3),
        scores - best[numbers],
        *edges,
        np.minimum(*edges[:2]),
        *beside,
        rivals.max(1),
    ]
    for at in (first, last):  # an edge that lies in another field's value
        inside = logits[at, :, INSIDE]
        inside[every, numbers] = -12
        columns.append(np.maximum(inside.max(1), -4))
    stacked = np.hstack(
        [np.stack(columns, 1), np.maximum(as_each_field, -6) / 2, np.tile(np.maximum(best, -6) / 2, (len(every), 1))]
    )
    return (np.clip(stacked, -12, 8) + 3) / 3


def _general(
    fields: Sequence[Field],
    proposals: Sequence[Proposal],
    cues: Cues,
    known: KnownValues,
    numbers: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    scores: np.ndarray,
) -> list[np.ndarray]:
    """Categories that mean much the same for every field: ranks, repeats, and whether the sheet has the value."""
    text, rank, order, size = cues.text, *np.zeros((3, len(proposals)), int)
    for number in np.unique(numbers):
        own = np.flatnonzero(numbers == number)
        rank[own], order[own] = (np.unique(key[own], return_inverse=True)[1] for key in (-scores, first))
        if fields[number].type == "number":
            amounts = [float(proposals[at].value.key) if proposals[at].reading != "text" else 0 for at in own]
            has_cents = np.array(["." in text.words[first[at]] for at in own])
            size[own] = np.where(has_cents, 1 + np.unique(-np.array(amounts) * has_cents, return_inverse=True)[1], 0)
    places: dict[tuple[int, str], list[int]] = defaultdict(list)
    for proposal, start in zip(proposals, first.tolist(), strict=True):
        places[proposal.field, proposal.value.key].append(start)
    sides = {}  # whether a value's other places have the same word before it, or after it: then it is a fragment
    for (number, key), starts in places.items():
        if fields[number].type == "text" and (spans := text.occurrences(key)):
            starts[:] = [start for start, _ in spans]
            beside = (
                {text.words[at] if 0 <= at < len(text) else "" for at in edges}
                for edges in zip(*((a - 1, b + 1) for a, b in spans[:8]), strict=True)
            )
            sides[key] = [min(len({word.lower() for word in words}), 3) for words in beside]
    left, right = np.array([sides.get(one.value.key, (0, 0)) for one in proposals], int).reshape(-1, 2).T
    marks, lower, digits = (own[last + 1] - own[first] for own in cues.running_counts)
    own_places = [places[one.field, one.value.key] for one in proposals]
    count, earliest, latest = (np.array(list(map(pick, own_places)), int) for pick in (len, min, max))
    seen = np.array([known.counts[one.field].get(one.value.key, 0) for one in proposals], int)
    reading = np.array([hashed(one.reading) for one in proposals], np.uint64)
    return [
        0 * first,
        log_bucket(rank),
        log_bucket(count),
        joined(first == earliest, first == latest),
        joined(log_bucket(seen), reading),
        joined(seen > 0, np.minimum(rank, 3), reading),
        reading,
        joined(cues.gaps[first], cues.gaps[last + 1]),
        joined(*(cues.at(text.is_content, at) for at in (first - 1, last + 1)), cues.lines[first] == cues.lines[last]),
        joined(left, np.minimum(count, 3)),
        joined(right, np.minimum(count, 3)),
        np.minimum(marks, 4),
        np.minimum(lower, 3),
        np.minimum(digits, 3),
        joined(cues.at(cues.shapes, first - 1) == cues.shapes[first], cues.gaps[first]),
        joined(cues.at(cues.shapes, last + 1) == cues.shapes[last], cues.gaps[last + 1]),
        log_bucket(order),
        log_bucket(size),
        joined(log_bucket(size), np.minimum(count, 4)),
    ]


def _wording(cues: Cues, first: np.ndarray, last: np.ndarray) -> list[np.ndarray]:
    """Categories of the words in and around the span, and of its place."""
    left, right = (
        {step: cues.at(cues.stems, edge + side * step) for step in range(-2, 4)}
        for edge, side in ((first, -1), (last, 1))
    )
    shapes = [cues.at(cues.shapes, at) for at in (first - 1, first, last, last + 1)]
    cue = {step: cues.lettered(first if step < 0 else last, step) for step in (-3, -2, -1, 1, 2)}
    return [
        *(own[step] for own in (left, right) for step in (0, 1, 2)),
        *(joined(own[step], own[step + 1]) for own in (left, right) for step in (-1, 0, 1, 2)),
        *(joined(own[1], own[2], own[3]) for own in (left, right)),
        joined(right[-2], right[-1], right[0]),
        joined(left[1], right[1]),
        joined(left[0], right[0]),
        *shapes,
        joined(*shapes[:2], cues.gaps[first]),
        joined(*shapes[2:], cues.gaps[last + 1]),
        joined(*shapes[1:3]),
        log_bucket(last - first),
        np.minimum(cues.lines[last] - cues.lines[first], 6),
        cue[-1],
        joined(cue[-1], cue[-2]),
        joined(cue[-1], cue[-2], cue[-3]),
        cue[1],
        joined(cue[1], cue[2]),
        *(cues.line_opening(first, step) for step in (0, -1, -2)),
        *(cues.line_opening(last, step) for step in (0, 1, 2)),
        joined(cues.line_opening(first, -1), cues.line_opening(first, -1, 1)),
        log_bucket(first // 4),
        log_bucket(cues.lines[first]),
        10 * first // len(cues),
    ]


def _bags(
    proposals: Sequence[Proposal], cues: Cues, first: np.ndarray, last: np.ndarray
) -> list[tuple[np.ndarray, float]]:
    """Sets of words [proposals, n], 0 where there is none, each with its weight."""
    inside = first[:, None] + np.arange(14)
    same_value: dict[tuple[int, str], list[int]] = defaultdict(list)
    for index, one in enumerate(proposals):
        same_value[one.field, one.value.key].append(index)
    lists = (
        [other for other in same_value[one.field, one.value.key] if other != at] for at, one in enumerate(proposals)
    )
    others = np.array([[*own, *[-1] * OTHER_PLACES][:OTHER_PLACES] for own in lists], int).reshape(-1, OTHER_PLACES)
    cue = joined(cues.lettered(first, -1), cues.lettered(first, -2))
    return [
        (cues.lettered(first[:, None], -np.arange(1, 9)), 0.6),
        (cues.lettered(last[:, None], np.arange(1, 7)), 0.6),
        (
            np.hstack(
                [cues.lettered(first[:, None], -np.arange(9, 25)), cues.lettered(last[:, None], np.arange(7, 17))]
            ),
            0.3,
        ),
        (cues.at(cues.stems, np.where(inside <= last[:, None], inside, -1)), 0.6),
        (cues.at(cue, others), 0.6),
        (cues.at(cues.lettered(first, -1), others), 0.6),
    ]
