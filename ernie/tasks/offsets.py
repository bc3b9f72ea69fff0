"""Offsets as other programs count them: in UTF-16 units, in bytes, or with inclusive ends."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ernie.tasks.tokens import inside_word
from reader.options import SPAN_OFFSETS
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Range = tuple[int, int]

_WIDER_FROM = {"utf16": [0x10000], "bytes": [0x80, 0x800, 0x10000]}  # the code points that take one more unit
_COUNTED = {"utf16": "in UTF-16 units", "bytes": "in bytes", "inclusive": "with inclusive ends"}


class Mention(NamedTuple):
    start: int
    end: int
    text: str | None = None  # what it says that it covers


def in_characters(text: str, ranges: Sequence[Range], convention: str) -> list[Range]:
    """An offset that falls inside a character or beyond the text becomes -1."""
    if convention not in _WIDER_FROM or text.isascii():
        return [(start, end + (convention == "inclusive")) for start, end in ranges]
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    units = np.append(0, np.cumsum(1 + np.searchsorted(_WIDER_FROM[convention], codes, side="right")))
    found = np.searchsorted(units, ranges).clip(max=len(text))
    return [(start, end) for start, end in np.where(units[found] == ranges, found, -1).tolist()]


def occurrences(piece: str, text: str) -> list[int]:
    return [found.start() for found in re.finditer(f"(?={re.escape(piece)})", text)]


def meant_place(places: Sequence[int], start: int, text: str) -> int:
    """Of the places where a span's text occurs, the one that `start` names in any convention, else the nearest."""
    meant = (in_characters(text, [(start, start)], convention)[0][0] for convention in SPAN_OFFSETS)
    return next((place for place in meant if place in places), min(places, key=lambda place: abs(place - start)))


class OffsetCheck:
    """Places one file's spans. One with its text is corrected; those without can only show a wrong convention."""

    def __init__(self, convention: str | None = None) -> None:
        self._convention = convention
        self._lead = Counter[str]()  # by convention, the rows that only it fits less those that only characters fit
        self._notes = Counter[str]()
        self._first: dict[str, str] = {}

    def ranges(self, text: str, mentions: Sequence[Mention], where: str) -> list[Range]:
        if not mentions:
            return []
        given = [(start, end) for start, end, _ in mentions]
        conventions = [self._convention] if self._convention else SPAN_OFFSETS
        readings = {convention: in_characters(text, given, convention) for convention in conventions}
        ranges = readings[conventions[0]]
        if not any(mention.text for mention in mentions):
            self._weigh(text, readings, where)
            return ranges
        for convention, reading in readings.items():
            if all(_covers(text, *pair) for pair in zip(reading, mentions, strict=True)):
                if convention != conventions[0]:
                    self._note(f"have spans counted {_COUNTED[convention]}, which are corrected", where)
                return reading
        moved = [_moved(text, *pair, where) for pair in zip(ranges, mentions, strict=True)]
        self._note("have spans with wrong offsets, which moved to the nearest match of their text", where)
        return moved

    def finish(self) -> None:
        for convention, lead in self._lead.most_common(1):
            if lead > 0:
                raise InputError(f"{self._first[convention]}: the spans cut through words. {_remedy(convention)}")
        for note, count in self._notes.items():
            log.warning("%d row(s) %s. The first is at %s.", count, note, self._first[note])

    def _weigh(self, text: str, readings: dict[str, list[Range]], where: str) -> None:
        (_, ranges), *others = readings.items()
        fits = _whole_words(text, ranges)
        if any(inside_word(text, offset) for pair in ranges for offset in pair):
            self._note("have a span that starts or ends inside a word", where)
        for convention, reading in others:
            if (gain := _whole_words(text, reading) - fits) > 0:
                if max(end for _, end in ranges) > len(text):
                    raise InputError(f"{where}: a span lies outside the text. {_remedy(convention)}")
                self._first.setdefault(convention, where)
            self._lead[convention] += gain

    def _note(self, note: str, where: str) -> None:
        self._notes[note] += 1
        self._first.setdefault(note, where)


def _remedy(convention: str) -> str:
    return (
        f"They seem to be counted {_COUNTED[convention]}: pass --span_offsets {convention}, "
        "or --span_offsets characters if they are right as they stand."
    )


def _whole_words(text: str, ranges: Sequence[Range]) -> bool:
    return all(
        0 <= start < end <= len(text)
        and not (text[start].isspace() or text[end - 1].isspace() or inside_word(text, start) or inside_word(text, end))
        for start, end in ranges
    )


def _covers(text: str, found: Range, mention: Mention) -> bool:
    """Programs tidy a span's text: its case, its spaces, and in Label Studio its line breaks."""
    if not 0 <= found[0] < found[1] <= len(text):
        return False
    ours, theirs = (re.sub(r"\s|\\n", "", piece).casefold() for piece in (text[slice(*found)], mention.text or ""))
    return not mention.text or ours == theirs


def _moved(text: str, given: Range, mention: Mention, where: str) -> Range:
    if not mention.text or _covers(text, given, mention):
        return given
    if not (places := occurrences(mention.text, text)):
        raise InputError(f"{where}: a span's text, {mention.text[:40]!r}, is not in the row's text. Correct it.")
    start = meant_place(places, mention.start, text)
    return start, start + len(mention.text)
