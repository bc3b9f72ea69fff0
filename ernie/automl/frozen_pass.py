"""Reads the texts with a frozen encoder, for as long as there is time, in an order that is of use whenever it stops."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.encoders import SearchEncoder
from ernie.automl.problem import Problem
from ernie.automl.self_training import learns_from_pool, self_training_seconds
from ernie.automl.vector_reader import VectorReader
from ernie.linear.segment_vectors import SegmentVectors
from ernie.runtime.logs import progress_bar
from ernie.tasks.base import Document
from reader.corpus import bounds_of
from reader.segments import spread_order

ENOUGH_DOCUMENTS, ENOUGH_PER_LABEL = 3000, 60  # for a head; further ones are read only in the first half of the time
FIRST_DOCUMENTS, FIRST_PER_LABEL = 400, 10  # a head gains more from so many, read whole, than from parts of more
MIN_DOCUMENTS, MIN_PER_LABEL = 100, 3
CHUNK_SECONDS, FIRST_CHUNK = 2.0, 16
MAX_SEGMENTS = 1 << 20  # their vectors must fit in memory
MOST_ASKED = 0.7  # of the documents that are scored at the end; a cascade seldom asks its encoder about more
FIT_SECONDS = 4e-5  # for each vector and label, as measured


class FrozenPass(NamedTuple):
    """The segments that were read, in the order of their documents."""

    vectors: np.ndarray  # [S, H]
    widths: np.ndarray  # [S]
    documents: np.ndarray  # [S]
    turns: np.ndarray  # [S], each one's place in its document's `spread_order`
    counts: np.ndarray  # [documents], how many segments each has, read or not

    @property
    def share(self) -> float:
        """Of the segments of the documents that were begun."""
        return len(self.documents) / self.counts[np.unique(self.documents)].sum()

    def up_to(self, max_segments: int | None) -> SegmentVectors:
        """What a member that reads so many segments would see. A document of which fewer were read is left out."""
        wanted = np.minimum(self.counts, max_segments or self.counts.max())
        complete = np.bincount(self.documents, minlength=len(wanted)) >= wanted
        kept = complete[self.documents] & (self.turns < wanted[self.documents])
        return SegmentVectors(self.vectors[kept], self.widths[kept], bounds_of([wanted * complete]))

    def best_limit(self) -> int | None:
        """The `max_segments` that wastes the fewest vectors. None is no limit."""
        if self.share == 1:
            return None
        read = np.bincount(self.documents, minlength=len(self.counts))
        reached = int(read[(read > 0) & (read < self.counts)].min())
        return max((None, reached, reached + 1), key=lambda limit: len(self.up_to(limit).widths))


def read_frozen(
    problem: Problem, encoder: SearchEncoder, reader: VectorReader, budget: Budget
) -> tuple[FrozenPass | None, float]:
    """The pass, unless too few documents can be read, and the tokens read in a second."""
    labels = problem.targets.shape[1]
    order, essential = _order(problem, encoder)
    self_training = self_training_seconds(problem) if learns_from_pool(problem) else 0.0
    least = min(len(encoder.examples), max(MIN_DOCUMENTS, MIN_PER_LABEL * labels))
    has_cascade = problem.may_cascade and problem.task.label_names and not problem.is_short_of_labels
    asked = MOST_ASKED if has_cascade and len(problem) >= FIRST_DOCUMENTS else 1.0
    began, half, tokens, speed = budget.spent, budget.left / 2, 0, 1.0
    found: list[np.ndarray] = []
    with progress_bar("Reading", len(order), "segments") as advance:
        for chunk in _chunks(order, found, lambda: budget.spent - began):
            documents = [
                Document(encoder.examples[row], encoder.excerpt(row, [encoder.windows[row][number]]), None)
                for row, number, _ in chunk
            ]
            found += list(reader.of_documents(documents))
            advance(len(chunk))
            tokens += sum(len(text) for one in documents for text in one.tokens)
            speed = max(tokens, 1) / max(budget.spent - began, 1e-3)
            fitting = FIT_SECONDS * (labels + 20) * min(len(found) / 4 + len(problem), 1.25 * len(found))
            scoring = budget.scoring_seconds(encoder.speed(speed / asked, int(order[: len(found), 2].max()) + 1))
            spare = budget.left - fitting - self_training - scoring - encoder.disk_seconds
            if len(found) < least:
                if len(found) > FIRST_CHUNK and (least - len(found)) / len(found) * (budget.spent - began) > spare:
                    return None, speed
            elif spare < max(CHUNK_SECONDS, FIRST_CHUNK * (budget.spent - began) / len(found)) or (
                len(found) >= essential and budget.left < half
            ):
                break
    by_document = np.lexsort(order[: len(found), 1::-1].T)
    rows, numbers, turns = order[by_document].T
    width = encoder.spec.segmenter.width
    widths = np.array(
        [width(encoder.windows[row][number]) for row, number in zip(rows, numbers, strict=True)], np.float32
    )
    return FrozenPass(np.array(found)[by_document], widths, rows, turns, encoder.segment_counts), speed


def _chunks(order: np.ndarray, done: list[np.ndarray], seconds: Callable[[], float]) -> Iterator[np.ndarray]:
    """Each takes about CHUNK_SECONDS, at the pace so far."""
    while len(done) < len(order):
        size = max(FIRST_CHUNK, min(4 * len(done), int(CHUNK_SECONDS * len(done) / max(seconds(), 1e-3))))
        yield order[len(done) : len(done) + size]


def _order(problem: Problem, encoder: SearchEncoder) -> tuple[np.ndarray, int]:
    """[segments, 3], each one's document, number and turn; and how many belong to the documents that a head needs.

    The first documents take turns, a segment at a time. The others follow whole, and the pool's come last.
    """
    documents = np.append(
        np.random.default_rng(0).permutation(len(problem)), np.arange(len(problem), len(encoder.examples))
    )
    labels = problem.targets.shape[1]
    enough = min(len(problem), max(ENOUGH_DOCUMENTS, ENOUGH_PER_LABEL * labels))
    first = min(enough, max(FIRST_DOCUMENTS, FIRST_PER_LABEL * labels))
    if problem.is_short_of_labels:
        first = enough = len(documents)
    elif problem.options.target_precision or problem.supervision.splitter.scores_every_row:
        first = enough  # a threshold and an audit need a score for each document
    counts = encoder.segment_counts[documents]
    turns = np.concatenate([np.arange(count) for count in counts])
    order = np.stack([np.repeat(documents, counts), np.concatenate(list(map(spread_order, counts))), turns], 1)
    in_turns = int(counts[:first].sum())
    order[:in_turns] = order[np.argsort(turns[:in_turns], kind="stable")]
    return order[:MAX_SEGMENTS], int(counts[:enough].sum())
