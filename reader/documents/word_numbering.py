"""The numbers of a Word document's lists and headings. The file stores none: Word counts them as it draws the page."""

import re
from typing import Any, NamedTuple

from reader.documents.word_numerals import numeral
from reader.documents.word_package import attribute, child, children, integer, is_on
from reader.documents.word_styles import Styles

_LEVELS = range(9)
_LONGEST_PATTERN = 200


class _Level(NamedTuple):
    start: int
    kind: str
    pattern: str  # such as "%1.%2"
    gap: str  # between the number and the text
    restarts_after: int  # the levels with a lower index than this restart it
    in_digits: bool  # "legal" numbering writes the levels above in digits too
    style: str | None


class _List(NamedTuple):
    levels: dict[int, _Level]
    counts: dict[int, int]  # shared by all lists of one definition, which continue one another
    restarts: set[int]  # the levels that start again at this list's first item


class Numbering:
    def __init__(self, root: Any, styles: Styles) -> None:
        self.unknown_formats: set[str] = set()
        self._styles = styles
        self._definitions = {integer(one, "abstractNumId"): one for one in children(root, "abstractNum")}
        self._instances = {integer(one, "numId"): one for one in children(root, "num")}
        self._lists: dict[int, _List] = {}
        self._counts: dict[int | None, dict[int, int]] = {}

    def next_label(self, properties: Any) -> str:
        """Counts the paragraph with these properties, and gives what stands before its text. A bullet gives nothing."""
        style = self._styles.of_paragraph(properties)
        number = integer(child(properties, "numPr", "numId"))
        if number is None:
            number = integer(self._styles.setting(style, "pPr", "numPr", "numId"))
        if not number or number not in self._instances:
            return ""
        levels, counts, restarts = self._list(number)
        index = self._level_index(properties, style, levels)
        if (level := levels.get(index)) is None:
            return ""
        for above in levels:
            if above < index:  # a level that was skipped counts as begun
                counts.setdefault(above, levels[above].start)
                if above in restarts:
                    counts[above] = levels[above].start
        counts[index] = level.start if index in restarts or index not in counts else counts[index] + 1
        restarts.difference_update(range(index + 1))
        for below in levels:
            if index < min(below, levels[below].restarts_after):
                counts.pop(below, None)
        if level.kind == "bullet":
            return ""
        label = re.sub("%([1-9])", lambda mark: self._numeral(int(mark[1]) - 1, level, levels, counts), level.pattern)
        return label + level.gap if label else ""

    def _level_index(self, properties: Any, style: str | None, levels: dict[int, _Level]) -> int:
        if (own := integer(child(properties, "numPr", "ilvl"))) is not None:
            return own
        linked = (index for name in self._styles.lineage(style) for index in levels if levels[index].style == name)
        return next(linked, integer(self._styles.setting(style, "pPr", "numPr", "ilvl")) or 0)

    def _numeral(self, index: int, shown: _Level, levels: dict[int, _Level], counts: dict[int, int]) -> str:
        if index not in levels:
            return ""
        kind, count = levels[index].kind, counts.get(index, levels[index].start)
        written = numeral(count, "decimal" if shown.in_digits and kind != "decimalZero" else kind)
        if written is None:
            self.unknown_formats.add(kind)
        return str(count) if written is None else written

    def _list(self, number: int) -> _List:
        if number not in self._lists:
            instance = self._instances[number]
            key = integer(child(instance, "abstractNumId"))
            if style := attribute(child(self._definitions.get(key), "numStyleLink")):  # a list style has the levels
                linked = self._instances.get(integer(self._styles.setting(style, "pPr", "numPr", "numId")))
                key = integer(child(linked, "abstractNumId"))
            elements = {integer(one, "ilvl"): one for one in children(self._definitions.get(key), "lvl")}
            overrides = {integer(one, "ilvl"): one for one in children(instance, "lvlOverride")}
            levels, restarts = {}, set()
            for index in _LEVELS:
                own = child(overrides.get(index), "lvl")
                if (element := elements.get(index) if own is None else own) is not None:
                    levels[index] = _level(element)
                    if (start := integer(child(overrides.get(index), "startOverride"))) is not None:
                        levels[index] = levels[index]._replace(start=start)
                        restarts.add(index)
            self._lists[number] = _List(levels, self._counts.setdefault(key, {}), restarts)
        return self._lists[number]


def _level(element: Any) -> _Level:
    kinds = [attribute(one) for one in element.iter("{*}numFmt")]  # a custom format comes before its fallback
    restart = integer(child(element, "lvlRestart"))
    return _Level(
        start=integer(child(element, "start")) or 0,
        kind=(kinds[-1] if kinds else None) or "decimal",
        pattern=(attribute(child(element, "lvlText")) or "")[:_LONGEST_PATTERN],
        gap="" if attribute(child(element, "suff")) == "nothing" else " ",
        restarts_after=len(_LEVELS) if restart is None else restart,
        in_digits=is_on(child(element, "isLgl")),
        style=attribute(child(element, "pStyle")),
    )
