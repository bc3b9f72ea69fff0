"""How a document is cut into segments, and how a segment is laid out for an encoder."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reader.corpus import Corpus
from tokenization import Tokenizer
from tokenization.errors import InputError


class Window(NamedTuple):
    """The tokens of one segment: a range of the first text, and of the second if there is one."""

    start: int
    stop: int
    start_b: int = 0
    stop_b: int = 0


@dataclass(frozen=True)
class SegmentConfig:
    """How a model reads a document. A saved model keeps it."""

    max_seq_len: int = 512  # special tokens included
    doc_stride: int | None = None  # None: segments of equal length
    max_segments: int | None = None
    repeat_input: bool = False  # the retrospective feed
    cls_last: bool = False  # `tokens [SEP] [CLS]`, as ERNIE-Doc classifies; else `[CLS] tokens [SEP]`
    eval_all: bool = False  # the first of two readings also counts in the answer
    overlap: int = 0  # tokens that neighbours share when there is no stride; at most half a segment
    has_cls: bool = True  # without one, as for T5: `tokens [SEP]`, and one [SEP] between a pair's texts
    text_prefix: str | None = None  # stands before the text of every segment

    def __post_init__(self) -> None:
        for name, least in (("max_seq_len", 1), ("doc_stride", 1), ("max_segments", 1), ("overlap", 0)):
            value = getattr(self, name)
            if value is None and name in ("doc_stride", "max_segments"):
                continue
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} is {value!r}. It must be a whole number of at least {least}.")


@dataclass(frozen=True)
class Segmenter:
    reading: SegmentConfig
    tokenizer: Tokenizer

    def __post_init__(self) -> None:
        if self.room(pair=True) < 2:
            raise InputError(
                f"--max_seq_len {self.reading.max_seq_len} leaves no room for text beside the special "
                f"tokens{' and --text_prefix' * bool(self.reading.text_prefix)}. "
                f"Use at least {self._special_tokens(pair=True) + 2}."
            )

    @cached_property
    def prefix(self) -> np.ndarray:
        text = (self.reading.text_prefix or "").strip()
        return self.tokenizer.encode(text, offsets=False).ids if text else np.zeros(0, np.int32)

    def room(self, pair: bool = False) -> int:
        """The tokens of text that a segment holds."""
        return self.reading.max_seq_len - self._special_tokens(pair)

    def windows(self, length: int, length_b: int = 0) -> list[Window]:
        """The segments of a document, in order. Even one without tokens has a segment, and so an answer."""
        room = self.room(pair=length_b > 0)
        if not length_b:
            return [Window(*span) for span in self._spans(length, room)]

        # A short text is repeated beside every piece of the long one. Two long ones advance side by side.
        share = min(length, length_b, room // 2)
        first = self._spans(length, share if length <= length_b else room - share)
        second = self._spans(length_b, room - share if length <= length_b else share)
        count = max(len(first), len(second))
        return [
            Window(*first[index * len(first) // count], *second[index * len(second) // count]) for index in range(count)
        ]

    def tokens_read(self, length: int, length_b: int = 0) -> int:
        if not self.reading.max_segments:
            return length + length_b
        last = self.windows(length, length_b)[-1]
        return last.stop + last.stop_b

    def unread(self, corpus: Corpus) -> int:
        """The tokens that `max_segments` leaves out."""
        lengths = np.diff(corpus.bounds).reshape(-1, 2).tolist()
        return len(corpus.tokens) - sum(self.tokens_read(*pair) for pair in lengths)

    def describe_unread(self, unread: int, total: int) -> str:
        limit = self.reading.max_segments
        return f"--max_segments {limit} leaves out {unread:,} of {total:,} tokens ({unread / total:.1%})."

    def width(self, window: Window) -> int:
        """A segment's positions, special tokens included."""
        second = window.stop_b - window.start_b
        return window.stop - window.start + second + self._special_tokens(pair=second > 0)

    def columns(self, window: Window) -> tuple[int, int]:
        """Where the tokens of each text start in a segment's row."""
        first = (self.reading.has_cls and not self.reading.cls_last) + len(self.prefix)
        return first, first + window.stop - window.start + self._separators

    def lay_out(
        self,
        texts: tuple[np.ndarray, np.ndarray],
        window: Window,
        token_ids: np.ndarray,
        type_ids: np.ndarray,
    ) -> None:
        """Write a segment into one row [width] of a batch. Padding goes last, but before a last [CLS]."""
        first, second = self.columns(window)
        stop = first + window.stop - window.start
        end = self.width(window) - self.reading.cls_last  # just past the last [SEP]
        token_ids[first - len(self.prefix) : first] = self.prefix
        token_ids[first:stop] = texts[0][window.start : window.stop]
        token_ids[stop:end] = self.tokenizer.sep_id
        if self.reading.has_cls:
            token_ids[-1 if self.reading.cls_last else 0] = self.tokenizer.cls_id
        if window.stop_b:
            token_ids[second : end - 1] = texts[1][window.start_b : window.stop_b]
            type_ids[second:end] = 1

    @property
    def _separators(self) -> int:
        return self.tokenizer.pair_separators if self.reading.has_cls else 1

    def _special_tokens(self, pair: bool) -> int:
        return self.reading.has_cls + len(self.prefix) + 1 + pair * self._separators

    def _spans(self, length: int, room: int) -> list[tuple[int, int]]:
        limit = self.reading.max_segments
        if length <= room:
            return [(0, length)]
        if self.reading.doc_stride is None:
            # Equal lengths, so that no scrap at the end weighs as much as a full segment.
            shared = min(self.reading.overlap, room // 2)
            advance = min(length - shared, limit * (room - shared)) if limit else length - shared
            count = -(-advance // (room - shared))
            return [(n * advance // count, (n + 1) * advance // count + shared) for n in range(count)]
        stride = min(self.reading.doc_stride, room)
        starts = range(0, length - room + stride, stride)  # the last is the first to reach the end
        return [(start, min(start + room, length)) for start in starts[:limit]]


def spread_order(count: int) -> np.ndarray:
    """A document's segments, such that any first few are spread over it: the first, the last, the middle, and so on.

    Stored members that read only some segments depend on this order.
    """
    inner = np.arange(1, count - 1)
    by_halving = inner[np.argsort(-(inner & -inner) - (inner * 0.618) % 1)]  # multiples of high powers of 2 come first
    return np.concatenate([[0, count - 1][:count], by_halving]).astype(int)
