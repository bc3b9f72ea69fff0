"""Texts as counts of hashed terms. Stored models depend on every rule here: add a view rather than change one."""

import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from reader.corpus import HasText, bounds_of
from tokenization.text import UNSPACED

_WORD = re.compile(rf"[^\W_{UNSPACED}]{{1,24}}|\S")  # a word, a mark or one Chinese character
OVERLAP_MARK = "\n"  # begins the terms that say whether both texts of a pair have a word
_MIX = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 2048
PASSAGE_WORDS = 72  # about 90 of an encoder's tokens. Passages overlap by half, so none splits every clause
CHARACTER_GRAMS = (3, 4, 5)


class View(NamedTuple):
    """One way of counting a text."""

    grams: tuple[int, ...] = ()  # runs of so many words; without any, runs of characters within words
    stem: int | None = None  # only so many letters of each word
    edge: int = 0  # only so many words from the start or, if negative, from the end
    presence: bool = False  # a term counts once, however often it comes


VIEWS = {
    "words": View((1,)),
    "bigrams": View((2,)),
    "characters": View(),
    "opening": View((1, 2), edge=64),
    "closing": View((1, 2), edge=-64),
    "presence": View((1, 2), presence=True),
    "stems": View((1, 2), stem=5),
}


class Counts(NamedTuple):
    matrix: sparse.csr_matrix  # [rows, terms] float32
    terms: np.ndarray  # [terms] uint64, sorted

    def rows(self, chosen: np.ndarray) -> "Counts":
        return Counts(self.matrix[chosen], self.terms)


class Spans(NamedTuple):
    """Ranges of words, in the order of their documents."""

    starts: np.ndarray
    stops: np.ndarray
    bounds: np.ndarray  # [documents + 1], where each document's spans start


@dataclass(frozen=True)
class Words:
    """The words of some documents, end to end."""

    distinct: list[str]
    codes: np.ndarray  # [words] int32, into `distinct`
    bounds: np.ndarray  # [documents + 1]
    first_lengths: np.ndarray  # [documents], the words of the first text

    @classmethod
    def of(cls, documents: Sequence[HasText]) -> "Words":
        numbers: dict[str, int] = defaultdict(count().__next__)
        parts, first_lengths = [], []
        for document in documents:
            parts.append(_array(map(numbers.__getitem__, map(re.Match.group, _WORD.finditer(document.text)))))
            first_lengths.append(len(parts[-1]))
            if document.text_b is not None:
                second = map(numbers.__getitem__, _second_words(document.text, document.text_b))
                parts[-1] = np.append(parts[-1], np.fromiter(second, np.int32))
        distinct = [unicodedata.normalize("NFKC", word).casefold() for word in numbers]
        lengths = np.array(list(map(len, parts)), np.int64)
        return cls(distinct, np.concatenate(parts), bounds_of([lengths]), np.array(first_lengths))

    @cached_property
    def documents(self) -> Spans:
        return Spans(self.bounds[:-1], self.bounds[1:], np.arange(len(self.bounds)))

    @cached_property
    def passages(self) -> Spans:
        """Of the first text. Every document has at least one."""
        stride, lengths = PASSAGE_WORDS // 2, self.first_lengths
        counts = np.maximum(1, -(-lengths // stride) - 1)
        firsts, ends = np.repeat(self.bounds[:-1], counts), np.repeat(self.bounds[:-1] + lengths, counts)
        starts = firsts + stride * ranges(np.zeros_like(counts), counts)
        stops = np.minimum(starts + PASSAGE_WORDS, ends)
        return Spans(np.maximum(firsts, stops - PASSAGE_WORDS), stops, bounds_of([counts]))

    def passage_offsets(self, document: int, text: str) -> np.ndarray:
        """[passages, 2], their characters in that document's text."""
        own = slice(*self.passages.bounds[document : document + 2])
        offsets = _array(chain.from_iterable(map(re.Match.span, _WORD.finditer(text)))).reshape(-1, 2)
        if not len(offsets):
            return np.zeros((1, 2), np.int32)
        first = self.bounds[document]
        return np.stack(
            [offsets[self.passages.starts[own] - first, 0], offsets[self.passages.stops[own] - first - 1, 1]], 1
        )

    def count(self, name: str, spans: Spans) -> Counts:
        view, starts, stops = VIEWS[name], spans.starts, spans.stops
        if view.edge > 0:
            stops = np.minimum(stops, starts + view.edge)
        elif view.edge < 0:
            starts = np.maximum(starts, stops + view.edge)
        if not view.grams:
            return self._character_grams(starts, stops)
        hashes = _hashes(word[: view.stem] for word in self.distinct)
        matrix, terms = _side_by_side([self._word_grams(hashes, size, starts, stops) for size in view.grams])
        return Counts(matrix.sign() if view.presence else matrix, terms)

    def _word_grams(self, hashes: np.ndarray, size: int, starts: np.ndarray, stops: np.ndarray) -> Counts:
        lengths = np.maximum(stops - starts - size + 1, 0)
        places = ranges(starts, lengths)
        if size == 1:  # no need to sort every word
            terms, columns = np.unique(hashes, return_inverse=True)
            return Counts(_matrix(columns[self.codes[places]], lengths, len(terms)), terms)
        grams = hashes[self.codes[places]]
        for step in range(1, size):
            grams = grams * _MIX + hashes[self.codes[places + step]]
        terms, columns = np.unique(grams, return_inverse=True)
        return Counts(_matrix(columns, lengths, len(terms)), terms)

    def _character_grams(self, starts: np.ndarray, stops: np.ndarray) -> Counts:
        padded = [f" {word} " for word in self.distinct]
        grams = (word[at : at + n] for word in padded for n in CHARACTER_GRAMS for at in range(len(word) - n + 1))
        terms, columns = np.unique(_hashes(grams), return_inverse=True)
        lengths = np.maximum(np.array(list(map(len, padded)), int)[:, None] - CHARACTER_GRAMS + 1, 0).sum(1)
        words = _matrix(self.codes[ranges(starts, stops - starts)], stops - starts, len(padded))
        return Counts(words @ _matrix(columns, lengths, len(terms)), terms)


def count_values(values: Sequence[str]) -> Counts:
    """Each value as a whole is one term."""
    terms, columns = np.unique(_hashes(values), return_inverse=True)
    return Counts(_matrix(columns, np.ones(len(values), np.int64), len(terms)), terms)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`arange(start, start + length)` for each, end to end."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def _array(values: Iterator[int]) -> np.ndarray:
    """In blocks, between which other threads get their turn: a server's other requests would wait seconds."""
    blocks = [np.fromiter(islice(values, _BLOCK), np.int32)]
    while len(blocks[-1]) == _BLOCK:
        blocks.append(np.fromiter(islice(values, _BLOCK), np.int32))
    return np.concatenate(blocks)


def _second_words(first: str, second: str) -> list[str]:
    """Marked, so that they are other terms than the first text's; and then whether that text has each."""
    known, words = set(_WORD.findall(first.casefold())), _WORD.findall(second.casefold())
    return [f"\t{word}" for word in words] + [f"{OVERLAP_MARK}{word in known}" for word in words]


def _hashes(words: Iterable[str]) -> np.ndarray:
    return np.fromiter((zlib.crc32(word.encode(errors="surrogatepass")) for word in words), np.uint64)


def _matrix(columns: np.ndarray, lengths: np.ndarray, width: int) -> sparse.csr_matrix:
    matrix = sparse.csr_matrix(
        (np.ones(len(columns), np.float32), columns, bounds_of([lengths])), (len(lengths), width)
    )
    matrix.sum_duplicates()
    return matrix


def _side_by_side(parts: list[Counts]) -> Counts:
    if len(parts) == 1:
        return parts[0]
    terms, columns = np.unique(np.concatenate([part.terms for part in parts]), return_inverse=True)
    joined = sparse.hstack([part.matrix for part in parts], format="csr")
    return Counts(
        sparse.csr_matrix((joined.data, columns[joined.indices], joined.indptr), (joined.shape[0], len(terms))), terms
    )
