"""A text cut where its segments begin and end, and shortened to fit the page."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ernie.tasks.base import Prediction

MAX_CHARACTERS = 1600
MAX_PIECES = 8
STRIP_CELLS = 120


class Piece(NamedTuple):
    """A stretch of text that the same segments cover."""

    start: int
    end: int
    read: bool
    score: float | None


class Excerpt(NamedTuple):
    text: str
    pieces: list[Piece]  # those shown, in order
    strip: list[Piece]  # evenly spaced samples of the whole text; empty if it is one piece
    marked: Collection[int] = ()  # the starts of the pieces in the first passage of a predicted label's evidence

    @property
    def shown(self) -> int:
        return sum(piece.end - piece.start for piece in self.pieces)


def excerpt_of(
    text: str, segments: Sequence[Prediction], suffix: str = "", evidence: Sequence[Prediction] = ()
) -> Excerpt:
    """`suffix` is "_b" for a pair's second text."""
    marks = [(one.get(f"start{suffix}", 0), one.get(f"end{suffix}", 0)) for one in evidence]
    pieces = _pieces(text, segments, suffix)
    marked = {piece.start for piece in pieces if any(start <= piece.start < end for start, end in marks)}
    places = (np.arange(STRIP_CELLS) + 0.5) * len(text) / STRIP_CELLS
    sampled = np.searchsorted([piece.end for piece in pieces], places) if len(pieces) > 1 else []
    shown = _shortened(pieces, marked) if len(text) > MAX_CHARACTERS else pieces
    return Excerpt(text, shown, [pieces[at] for at in sampled], marked)


def _pieces(text: str, segments: Sequence[Prediction], suffix: str) -> list[Piece]:
    """A range that was read several times has its highest score; where ranges overlap, their mean counts."""
    ranges: dict[tuple[int, int], list[float]] = {}
    for segment in segments:
        start, end = (min(segment.get(name + suffix, 0), len(text)) for name in ("start", "end"))
        if start < end:
            ranges.setdefault((start, end), []).extend([] if segment.get("score") is None else [segment["score"]])
    cuts = sorted({0, len(text)}.union(*ranges))
    readers, scorers, sums = np.zeros((3, len(cuts) - 1))
    places = {cut: place for place, cut in enumerate(cuts)}
    for (start, end), scores in ranges.items():
        covered = slice(places[start], places[end])
        readers[covered] += 1
        scorers[covered] += bool(scores)
        sums[covered] += max(scores, default=0)

    pieces: list[Piece] = []
    for (start, end), read, count, total in zip(pairwise(cuts), readers, scorers, sums, strict=True):
        is_sliver = read and end - start <= 3 and not any(map(str.isalnum, text[start:end]))
        if pieces and (is_sliver or text[start:end].isspace()):  # between two segments, or two members' cuts
            pieces[-1] = pieces[-1]._replace(end=end)
        else:
            pieces.append(Piece(start, end, bool(read), float(total / count) if count else None))
    return pieces


def _shortened(pieces: list[Piece], marked: Collection[int]) -> list[Piece]:
    """The beginnings of the pieces that score highest. Short ones leave their room to the others."""
    chosen = sorted(pieces, key=lambda piece: (piece.start not in marked, not piece.read, -(piece.score or 0)))[
        :MAX_PIECES
    ]
    shown, room = [], MAX_CHARACTERS
    for done, piece in enumerate(
        sorted(chosen, key=lambda piece: (piece.start not in marked, piece.end - piece.start))
    ):
        length = min(piece.end - piece.start, max(room // (len(chosen) - done), room // 2 * (piece.start in marked)))
        shown.append(piece._replace(end=piece.start + length))
        room -= length
    return sorted(shown)
