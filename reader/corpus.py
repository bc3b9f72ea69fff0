"""Documents as token ids: tokenized once, kept in flat arrays."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from reader.tables.cells import label_text
from tokenization import Tokenizer

CHUNK_CHARACTERS = 1 << 21  # bounds the tokenizer's working memory, which is far larger than its result


class HasText(Protocol):
    @property
    def text(self) -> str: ...
    @property
    def text_b(self) -> str | None: ...


Item = TypeVar("Item", bound=HasText)


@dataclass(frozen=True)
class Corpus:
    """Each document is a first text and a second one, which is empty unless the document is a pair."""

    tokens: np.ndarray  # [all tokens] int32
    bounds: np.ndarray  # [2 * documents + 1], where each text starts in `tokens`
    offsets: np.ndarray | None = None  # [all tokens, 2], character ranges, where asked for

    @classmethod
    def tokenize(cls, items: Iterable[HasText], tokenizer: Tokenizer, offsets: bool = False) -> "Corpus":
        parts = list(tokenize_in_chunks(items, tokenizer, offsets))
        return cls(
            _joined([part.tokens for part in parts]),
            bounds_of(np.diff(part.bounds) for part in parts),
            _joined([part.offsets for part in parts]) if offsets and parts else None,
        )

    @classmethod
    def of_tokens(cls, documents: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Corpus":
        texts = [text for document in documents for text in document]
        return cls(_joined(texts), np.cumsum([0, *map(len, texts)]))

    def __len__(self) -> int:
        return len(self.bounds) // 2

    @property
    def lengths(self) -> np.ndarray:
        """[documents], the tokens of both texts."""
        return np.diff(self.bounds[::2])

    def texts(self, document: int) -> tuple[np.ndarray, np.ndarray]:
        return self._both(self.tokens, document)

    def text_offsets(self, document: int) -> tuple[np.ndarray, np.ndarray] | None:
        return None if self.offsets is None else self._both(self.offsets, document)

    def _both(self, values: np.ndarray, document: int) -> tuple[np.ndarray, np.ndarray]:
        start, middle, stop = self.bounds[2 * document : 2 * document + 3]
        return values[start:middle], values[middle:stop]


def _joined(arrays: list[Any]) -> np.ndarray:
    """A huge document usually comes alone, and is then not copied."""
    filled = [array for array in arrays if len(array)]
    return filled[0] if len(filled) == 1 else np.concatenate(arrays or [np.zeros(0, np.int32)])


def text_hash(example: HasText) -> bytes:
    """Eight bytes that copies of a text and its cells share. Stored runs and models depend on them."""
    text = example.text if example.text_b is None else f"{example.text}\0{example.text_b}"
    if cells := getattr(example, "cells", None):
        text = "\0\0".join([text, *map(label_text, cells.values())])
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:8]


def bounds_of(lengths: Iterable[np.ndarray]) -> np.ndarray:
    return np.cumsum(np.concatenate([np.zeros(1, np.int64), *lengths]))


def chunks(items: Iterable[Item], characters: int, most: int | None = None) -> Iterator[list[Item]]:
    """Runs of consecutive items, each with about that much text, and no more than `most` items."""
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += len(item.text) + len(item.text_b or "")
        if size >= characters or len(chunk) == most:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def tokenize_in_chunks(items: Iterable[HasText], tokenizer: Tokenizer, offsets: bool = False) -> Iterator[Corpus]:
    for chunk in chunks(items, CHUNK_CHARACTERS):
        texts = [text for item in chunk for text in (item.text, item.text_b)]
        present = [index for index, text in enumerate(texts) if text is not None]
        encodings = tokenizer.encode_batch([text for text in texts if text is not None], offsets=offsets)
        lengths = np.zeros(len(texts), np.int64)
        lengths[present] = [len(encoding.ids) for encoding in encodings]
        yield Corpus(
            _joined([encoding.ids for encoding in encodings]),
            bounds_of([lengths]),
            _joined([encoding.offsets for encoding in encodings]) if offsets else None,
        )
