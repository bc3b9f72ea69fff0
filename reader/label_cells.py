"""What a label cell holds: one label, or several, as a list or with a separator."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reader.options import ReadOptions
from reader.records import Record, place, read_records
from reader.tables.cells import BadCell, label_text
from reader.tables.label_lists import BITS, listed_labels, tidied
from reader.tables.table import excerpt, file_name, listing
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

NO_SEPARATOR = "none"
_USUAL = ",;|，；"
_SEPARATOR = re.compile(f"[{_USUAL}]")
_TELLING = f"{_USUAL}#、\t\n"  # seldom part of a name
_MOST_KEPT = 100_000  # distinct labels; more are refused later


class SeveralLabels(InputError):
    """Data for multi_label was read as classes."""


def read_classes(path: str | Path, options: ReadOptions, labelled: bool | None, limit: int | None) -> Iterator[Record]:
    """Records with one label each. Data with several is refused, at the latest after its last row."""
    cells, lines = _Cells(options.separator), dict[str, int]()
    for record in read_records(path, options, labelled=labelled, limit=limit, parse_label=cells.single):
        if isinstance(record.label, list):
            raise _several(place(path, record.line), record.label)
        if record.label is not None and len(lines) < _MOST_KEPT:
            lines.setdefault(record.label, record.line)
        yield record
    if not options.separator and (joined := _joined(lines, cells.listed, _TELLING)):
        raise _several(place(path, lines[joined[0]]), _split(*joined))
    if look_like_numbers(lines):
        logger.warning("%s: its %d labels are all numbers. Is it for --task regression?", file_name(path), len(lines))


def look_like_numbers(labels: Collection[str]) -> bool:
    """Rather than like classes, whose names may be whole numbers."""
    return len(labels) > 20 and all(re.fullmatch(r"-?\d*\.?\d+", one) for one in labels) and "." in "".join(labels)


def read_label_lists(
    path: str | Path, options: ReadOptions, labelled: bool | None, limit: int | None
) -> Iterator[tuple[Record, list[str] | None]]:
    """Records and their labels, sorted. A separator that is in doubt is refused after the last row."""
    cells, lines = _Cells(options.separator), dict[str, int]()
    records = read_records(path, options, empty_labels=True, labelled=labelled, limit=limit, parse_label=cells.several)
    for record in records:
        names: Any = record.label
        if names and len(names) > 2 and set(names) <= BITS:
            raise one_hot_error(place(path, record.line))
        for name in names if names and len(lines) < _MOST_KEPT else ():
            lines.setdefault(name, record.line)
        yield record, None if names is None else sorted(set(names))
    if options.separator:
        return
    escape = f"or --label_separator {NO_SEPARATOR} if it is one label"
    if cut := sorted(cells.split & cells.listed):
        raise InputError(
            f"{place(path, lines[cut[0]])}: {excerpt(cut[0])} is one item of a list here, but would be split where "
            f"it stands alone. Pass --label_separator with the mark between labels, {escape}."
        )
    if joined := _joined(lines, cells.listed, sorted(set(re.findall(r"[^\w.-]", "".join(lines))))):
        raise InputError(
            f"{place(path, lines[joined[0]])}: {excerpt(joined[0])} looks like other labels joined. "
            f"Pass --label_separator {joined[1]!r} to split it, {escape}."
        )
    if len(marks := sorted(set(_SEPARATOR.findall("".join(cells.split))))) > 1:
        logger.warning(
            "%s: labels are split at each of %s. If names hold one of these, give --label_separator.",
            file_name(path), listing(marks),
        )  # fmt: skip


def one_hot_error(where: str) -> InputError:
    return InputError(f"{where}: the labels are a row of 0s and 1s. List the names of those that apply instead.")


def only_label(cell: object) -> str:
    """A cell's one label, which may stand in a list."""
    label = _Cells(None).single(cell)
    if isinstance(label, list):
        raise BadCell("holds several labels", "Keep one")
    return label


def _several(where: str, names: list[str]) -> InputError:
    return SeveralLabels(
        f"{where}: this row has several labels ({listing(names, most=5)}), and classification takes one. "
        f"Use --task multi_label. "
        f"If the cell is plain text that names one class, pass --label_separator {NO_SEPARATOR}."
    )


@dataclass
class _Cells:
    separator: str | None
    listed: set[str] = field(default_factory=set)  # the items of lists so far
    split: set[str] = field(default_factory=set)  # the cells that were split at a usual separator

    def single(self, cell: object) -> str | list[str]:
        """A list if there are several."""
        names = None if self.separator == NO_SEPARATOR and isinstance(cell, str) else self._items(cell)
        names = list(dict.fromkeys(self._parts(label_text(cell)) if names is None else names))
        if not names:
            raise BadCell("is empty", "Give the row a label")
        return names if len(names) > 1 else names[0]

    def several(self, cell: object) -> list[str]:
        if (names := self._items(cell)) is not None:
            return names
        text = label_text(cell)
        if re.match(r"""(array\(|[\[{(])+(['"]|.*\.\.\.)""", text):
            raise BadCell("holds a list that is damaged or cut short", "Write it as JSON")
        if self.separator:
            return self._parts(text)
        if re.fullmatch(r"\[[\d.\s]+\]", text):  # numbers with leading zeros
            return tidied(text[1:-1].split())
        in_brackets = re.fullmatch(rf"\[[^][]*[{_USUAL}][^][]*\]", text)
        parts = _SEPARATOR.split(text[1:-1] if in_brackets else text)
        if len(parts) > 1 and len(self.split) < _MOST_KEPT:
            self.split.add(text)
        return tidied(parts)

    def _items(self, cell: object) -> list[str] | None:
        if (names := listed_labels(cell)) and len(self.listed) < _MOST_KEPT:
            self.listed.update(names)
        return names

    def _parts(self, text: str) -> list[str]:
        if self.separator in (None, NO_SEPARATOR):
            return [text] if text else []
        return _split(text, self.separator or "")


def _split(text: str, mark: str) -> list[str]:
    """A doubled # stands between the levels of one label."""
    return tidied(re.split("(?<!#)#(?!#)", text) if mark == "#" else text.split(mark))


def _joined(labels: Iterable[str], listed: set[str], marks: Iterable[str]) -> tuple[str, str] | None:
    """A label that is others joined by one of the marks, and that mark, if most labels with the mark are such.

    A part is a label if it also stands alone, or both first and later. The levels of a hierarchy do neither.
    """
    for mark in marks:
        split = {
            label: parts
            for label in labels
            if mark in label and label not in listed and len(parts := _split(label, mark)) == len(set(parts)) > 1
        }
        later = {part for parts in split.values() for part in parts[1:]}
        known = {*labels, *(parts[0] for parts in split.values() if parts[0] in later)}
        joined = [label for label, parts in split.items() if known.issuperset(parts)]
        if len(joined) >= max(len(split) / 2, 1 if mark in _TELLING else 2):
            return joined[0], mark
    return None
