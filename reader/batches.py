"""Documents -> chains of segment batches. Memory runs along a chain, and ends with it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from reader.corpus import Corpus
from reader.plan import balance
from reader.segments import Segmenter, Window

BATCHES_AHEAD = 16


class Segment(NamedTuple):
    document: int
    number: int  # its place in the document's reading, or readings
    window: Window
    width: int
    weight: float  # its share of the document's loss or answer; 0 when it is read only for its memory
    continues: bool  # a later segment reads its memory
    before: int  # positions of the document that were read before it
    columns: tuple[int, int] = (0, 0)  # where the tokens of each text start in its row


Chain = list[list[Segment]]


@dataclass(frozen=True)
class SegmentBatch:
    """B segments, longest first, padded to the W positions of the longest."""

    segments: list[Segment]
    token_ids: np.ndarray  # [B, W]
    type_ids: np.ndarray  # [B, W], 1 on the second text of a pair
    mask: np.ndarray  # [B, W], False on padding
    memory_rows: np.ndarray | None  # [B], the row of the batch before that each row continues; None at first
    extra: dict[str, np.ndarray] = field(default_factory=dict)  # [B, W] each, for a task's head

    @property
    def documents(self) -> np.ndarray:
        return np.array([segment.document for segment in self.segments])

    @property
    def weights(self) -> np.ndarray:
        return np.array([segment.weight for segment in self.segments], np.float32)


@dataclass(frozen=True)
class Batcher:
    corpus: Corpus
    segmenter: Segmenter
    memory: bool
    max_tokens: int  # positions in a batch; it bounds activation memory whatever a document's length
    score_first_reading: bool = False
    chosen: Mapping[int, Mapping[int, float]] = field(default_factory=dict)  # by document and number, a weight

    def segments(self, document: int) -> list[Segment]:
        """A document's segments in the order in which they are read. If some are chosen, only what those need."""
        segments = self._all_segments(document)
        if not (weights := self.chosen.get(document)):
            return segments
        last = max(weights)
        needed = segments[: last + 1] if self.memory else [segments[number] for number in sorted(weights)]
        return [
            one._replace(weight=weights.get(one.number, 0.0), continues=one.continues and one.number < last)
            for one in needed
        ]

    def _all_segments(self, document: int) -> list[Segment]:
        windows = self.segmenter.windows(*map(len, self.corpus.texts(document)))
        twice = self.memory and self.segmenter.reading.repeat_input
        unscored = len(windows) if twice and not self.score_first_reading else 0
        windows = windows * 2 if twice else windows
        segments, before = [], 0
        for number, window in enumerate(windows):
            width = self.segmenter.width(window)
            weight = 0.0 if number < unscored else 1 / (len(windows) - unscored)
            continues = self.memory and number + 1 < len(windows)
            segments.append(
                Segment(document, number, window, width, weight, continues, before, self.segmenter.columns(window))
            )
            before += width
        return segments

    def chains(self, documents: Iterable[int], workers: int = 1) -> list[list[Chain]]:
        """Every segment of these documents once, dealt out evenly to at most that many workers."""
        readings = [self.segments(int(document)) for document in documents]
        if not self.memory:
            readings = [[segment] for reading in readings for segment in reading]
        shares = balance([sum(segment.width for segment in reading) for reading in readings], workers)
        return [self._chains([readings[index] for index in share]) for share in shares if share]

    def _chains(self, readings: list[list[Segment]]) -> list[Chain]:
        groups: list[list[list[Segment]]] = []
        room = 0
        for reading in sorted(readings, key=lambda reading: (-len(reading), -reading[0].width)):
            width = max(segment.width for segment in reading)
            if width > room:
                groups.append([])
                room = self.max_tokens
            groups[-1].append(reading)
            room -= width
        return [_side_by_side(group) for group in groups]

    def vocabulary(self) -> np.ndarray:
        """The sorted ids that batches can hold."""
        tokenizer = self.segmenter.tokenizer
        return np.union1d(
            self.corpus.tokens, [tokenizer.cls_id, tokenizer.sep_id, tokenizer.pad_id, *self.segmenter.prefix]
        )

    def ahead(self, chains: list[Chain]) -> Iterator[list[SegmentBatch]]:
        """The chains' batches in order, several at a time, so that a GPU is not waited for after each."""
        batches = (batch for chain in chains for batch in self.batches(chain))
        while group := list(islice(batches, BATCHES_AHEAD)):
            yield group

    def batches(self, chain: Chain) -> Iterator[SegmentBatch]:
        rows: dict[int, int] = {}
        for segments in chain:
            memory_rows = np.array([rows[segment.document] for segment in segments]) if rows else None
            yield self._batch(segments, memory_rows)
            rows = {segment.document: row for row, segment in enumerate(segments)}

    def _batch(self, segments: list[Segment], memory_rows: np.ndarray | None) -> SegmentBatch:
        widths = np.array([segment.width for segment in segments])
        token_ids = np.full((len(segments), widths.max()), self.segmenter.tokenizer.pad_id, np.int64)
        type_ids = np.zeros_like(token_ids)
        for row, segment in enumerate(segments):
            texts = self.corpus.texts(segment.document)
            self.segmenter.lay_out(texts, segment.window, token_ids[row], type_ids[row])
        cls_last = self.segmenter.reading.cls_last
        mask = np.arange(widths.max()) < widths[:, None] - cls_last
        mask[:, -1] |= cls_last
        return SegmentBatch(segments, token_ids, type_ids, mask, memory_rows)


def _side_by_side(readings: list[list[Segment]]) -> Chain:
    """Batch k holds segment k of every reading that has one."""
    return [
        sorted((reading[k] for reading in readings if k < len(reading)), key=lambda segment: -segment.width)
        for k in range(len(readings[0]))
    ]
