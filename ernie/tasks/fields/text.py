"""A document cut into words, between which a value can start and end."""

import re
import unicodedata
from functools import cached_property, lru_cache

import numpy as np
from rapidfuzz import fuzz

from ernie.tasks.fields.mentions import FINDERS, Mention
from tokenization.text import UNSPACED

# A number, a run of letters, or one mark or Chinese character. Stored models depend on this rule.
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|[^\W\d_{UNSPACED}]+|\S")
_NOT_KEY = re.compile(r"(?!(?<=\d)\.\d)[\W_]")
MIN_FUZZY_LENGTH, MIN_SIMILARITY = 10, 90  # characters, and RapidFuzz's ratio out of 100
MAX_OCCURRENCES = 200  # of one value in one document

Span = tuple[int, int]  # the first word and the last


def text_key(text: str) -> str:
    """What remains without case, accents, spaces and punctuation, so that "Acme Inc." is "ACME, INC"."""
    return "".join(map(_word_key, _WORD.findall(text)))


@lru_cache(1 << 17)
def _word_key(word: str) -> str:
    return _NOT_KEY.sub("", unicodedata.normalize("NFKD", word.casefold()))


class FieldText:
    def __init__(self, text: str) -> None:
        self.text = text
        spans = np.fromiter((end for found in _WORD.finditer(text) for end in found.span()), np.int64)
        self.starts, self.ends = spans[::2], spans[1::2]  # [words], their characters
        self._mentions: dict[str, list[Mention]] = {}

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def words(self) -> list[str]:
        return _WORD.findall(self.text)

    @cached_property
    def _keys(self) -> tuple[str, np.ndarray]:
        """The words' keys end to end, and [words + 1] where each starts."""
        keys = list(map(_word_key, self.words))
        return "".join(keys), np.append(0, np.cumsum(np.fromiter(map(len, keys), np.int64, len(keys))))

    @cached_property
    def is_content(self) -> np.ndarray:
        """[words], false of punctuation. A value starts and ends at such words."""
        return np.diff(self._keys[1]) > 0

    def key_of(self, first: int, last: int) -> str:
        joined, bounds = self._keys
        return joined[bounds[first] : bounds[last + 1]]

    def mentions(self, kind: str) -> list[Mention]:
        if kind not in self._mentions:
            self._mentions[kind] = sorted(FINDERS[kind](self.text), key=lambda mention: mention.start)
        return self._mentions[kind]

    def span_of(self, start: int, end: int) -> Span:
        """The words that overlap those characters."""
        return int(np.searchsorted(self.ends, start, "right")), int(np.searchsorted(self.starts, end)) - 1

    def occurrences(self, key: str) -> list[Span]:
        """Wherever whole words have that key."""
        (joined, bounds), found, at = self._keys, list[Span](), -1
        while key and len(found) < MAX_OCCURRENCES and (at := joined.find(key, at + 1)) >= 0:
            first, stop = np.searchsorted(bounds, at, "right") - 1, np.searchsorted(bounds, at + len(key))
            if bounds[first] == at and bounds[stop] == at + len(key):
                found.append((int(first), int(stop) - 1))
        return found

    def nearest(self, key: str) -> list[Span]:
        """Where the text has that key but for a typing mistake or two."""
        joined, bounds = self._keys
        if len(key) < MIN_FUZZY_LENGTH or not (found := fuzz.partial_ratio_alignment(key, joined, score_cutoff=80)):
            return []
        words = np.flatnonzero(self.is_content)
        firsts = words[np.argsort(np.abs(bounds[words] - found.dest_start), kind="stable")[:3]]
        lasts = words[np.argsort(np.abs(bounds[words + 1] - found.dest_end), kind="stable")[:3]]
        best = max(
            (self.key_of(first, last) for first in firsts for last in lasts), key=lambda own: fuzz.ratio(key, own)
        )
        return self.occurrences(best) if fuzz.ratio(key, best) >= MIN_SIMILARITY else []

    def characters(self, first: int, last: int) -> tuple[int, int]:
        """A span's, with the marks that belong to it: a currency sign, a closing bracket, the stop of "Inc."."""
        text, start, end = self.text, int(self.starts[first]), int(self.ends[last])
        for opening, closing in ("()", "（）", "[]", "《》", "“”"):
            balance = text.count(opening, start, end) - text.count(closing, start, end)
            if balance > 0 and (found := re.match(rf"\.?{re.escape(closing)}", text[end : end + 2])):
                end += found.end()
            elif balance < 0 and text[start - 1 : start] == opening:
                start -= 1
        start -= text[start].isdigit() and text[start - 1 : start] in tuple("$€£¥￥")
        is_abbreviation = re.search(r"(?i)(\b(inc|ltd|co|corp|bhd|jr)|\.[a-z])$", text[max(start, end - 6) : end])
        follows = "." if is_abbreviation else "%" if text[end - 1].isdigit() else None
        return start, end + (text[end : end + 1] == follows)
