"""What the linear models know of each word, as hashes. Stored models depend on every rule here."""

import re
import unicodedata
import zlib
from functools import cached_property, lru_cache

import numpy as np

from ernie.tasks.fields.text import FieldText

SLOT_BITS = 22  # a feature is hashed to one of so many slots
_MIX = np.uint64(0x9E3779B97F4A7C15)


def hashed(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass")) + 1


def joined(*parts: np.ndarray | int) -> np.ndarray:
    """One hash of several, which broadcast."""
    result = np.zeros((), np.uint64)
    with np.errstate(over="ignore"):
        for part in parts:
            result = (result ^ (result >> np.uint64(29))) * _MIX + np.asarray(part).astype(np.uint64)
    return result


def slots(*parts: np.ndarray | int) -> np.ndarray:
    return (joined(*parts, 0) >> np.uint64(64 - SLOT_BITS)).astype(np.int32)


def log_bucket(counts: np.ndarray) -> np.ndarray:
    """0, 1, 2, 3, then wider and wider ranges."""
    return np.round(2 * np.log2(1 + np.maximum(counts, 0))).astype(np.int64)


@lru_cache(1 << 17)
def _word_hashes(word: str) -> tuple[int, int, int, bool]:
    """Of its lower case, its shape and its stem; and whether it is made of letters."""
    plain = unicodedata.normalize("NFKC", word)
    if plain[0].isdigit():
        shape = re.sub(r"\d", "9", plain)
        shape = re.sub(r"^9+(?:,999)*(?=[.,]9+$)|9{7,}", "N", shape)
        return hashed(plain), hashed(shape), hashed(shape), False
    if not plain.isalpha():
        return hashed(plain), hashed(plain), hashed(plain), False
    shape = "upper" if plain.isupper() else "title" if plain[0].isupper() else "lower" if plain.islower() else "other"
    return hashed(plain.casefold()), hashed(shape + "1" * (len(plain) == 1)), hashed(plain.casefold()[:5]), True


class Cues:
    """Arrays with one item for each word of a text."""

    def __init__(self, text: FieldText) -> None:
        self.text = text
        table = np.array(list(map(_word_hashes, text.words)), np.uint64).reshape(-1, 4)
        self.words, self.shapes, self.stems = table[:, :3].T  # a number's stem is its shape
        self._lettered = np.flatnonzero(table[:, 3])
        breaks = np.fromiter((found.start() for found in re.finditer("\n", text.text)), np.int64)
        self.lines = np.unique(np.searchsorted(breaks, text.starts), return_inverse=True)[1]  # without the empty ones
        self._line_starts = np.flatnonzero(np.diff(self.lines, prepend=-1))
        # What precedes each word, and the end of the text: 0 is nothing, 1 a space, 2 a line break.
        spaced = np.append(False, text.starts[1:] > text.ends[:-1])[: len(text)]
        self.gaps = np.append(np.where(np.diff(self.lines, prepend=-1) > 0, 2, spaced), 2)

    def __len__(self) -> int:
        return len(self.text)

    @staticmethod
    def at(values: np.ndarray, places: np.ndarray) -> np.ndarray:
        """0 beyond either end."""
        inside = (places >= 0) & (places < len(values))
        return (
            np.where(inside, values[np.where(inside, places, 0)], values.dtype.type(0)) if len(values) else 0 * places
        )

    def lettered(self, places: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        """The word of letters that is so many before (-1, -2, ...) or after (1, 2, ...), past numbers and marks."""
        before, after = np.searchsorted(self._lettered, places), np.searchsorted(self._lettered, places, "right") - 1
        return self.at(self.stems[self._lettered], np.where(np.asarray(steps) < 0, before, after) + steps)

    def line_opening(self, places: np.ndarray, step: int, offset: int = 0) -> np.ndarray:
        """The first word, or a later one, of the line that is so many before or after."""
        lines = self.lines[places] + step
        inside = (lines >= 0) & (lines < len(self._line_starts))
        return self.at(self.stems, np.where(inside, self.at(self._line_starts, lines) + offset, -1))

    @cached_property
    def kinds(self) -> np.ndarray:
        """Whether a word starts, continues or ends a date."""
        kinds = np.zeros(len(self), np.uint64)
        for mention in self.text.mentions("date"):
            first, last = self.text.span_of(mention.start, mention.end)
            kinds[first : last + 1], kinds[first], kinds[last] = 1, 2, 3
        return kinds

    @cached_property
    def running_counts(self) -> np.ndarray:
        """[3, words + 1]: how many marks, lower-case words and numbers come before each word."""
        is_number = self.text.is_content.copy()
        is_number[self._lettered] = False
        return np.pad(
            np.cumsum([~self.text.is_content, self.shapes == hashed("lower"), is_number], 1), ((0, 0), (1, 0))
        )

    @cached_property
    def repeats(self) -> tuple[np.ndarray, np.ndarray]:
        """How often the text has a word together with the next one, and whether this is the first time."""
        pairs = joined(self.words, self.at(self.words, np.arange(len(self)) + 1))
        _, firsts, numbers, counts = np.unique(pairs, True, True, True)
        return log_bucket(counts[numbers]), firsts[numbers] == np.arange(len(self))
