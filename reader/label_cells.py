"""What a label cell holds: one label, or several, as a list or with a separator."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reader.label_numbers import are_quantities, number_in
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
_MAX_LABELS = 100_000  # distinct labels; more are refused later


class SeveralLabels(InputError):
    """Data for multi_label was read as classes."""


def read_classes(path: str | Path, options: ReadOptions, labelled: bool | None, limit: int | None) -> Iterator[Record]:
    """Records with one label each. Data with several is refused, at the latest after its last row."""
    cells, lines, rows_by_label = _Cells(options.separator), dict[str, int](), Counter[str]()
    for record in read_records(path, options, labelled=labelled, limit=limit, parse_label=cells.single):
        if isinstance(record.label, list):
            raise _several(place(path, record.line), record.label)
        if record.label is not None and len(lines) < _MAX_LABELS:
            lines.setdefault(record.label, record.line)
            rows_by_label[record.label] += 1
        yield record
    if not options.separator and (joined := _joined(lines, cells.listed, _TELLING)):
        raise _several(place(path, lines[joined[0]]), _split(*joined))
    if are_quantities(rows_by_label):
        logger.warning(
            "%s: its %d labels look like quantities. Is it for --task regression?", file_name(path), len(lines)
        )


def read_label_lists(
    path: str | Path, options: ReadOptions, labelled: bool | None, limit: int | None
) -> Iterator[tuple[Record, list[str] | None]]:
    """Records and their labels, sorted. Vectors, and a separator that is in doubt, are refused by the last row."""
    cells, lines, vectors = _Cells(options.separator), dict[str, int](), _Vectors()
    records = read_records(path, options, empty_labels=True, labelled=labelled, limit=limit, parse_label=cells.several)
    for record in records:
        names: Any = record.label
        if names and len(names) > 2 and set(names) <= BITS:
            raise one_hot_error(place(path, record.line))
        if names:
            vectors.note(names, record.line)
        for name in names if names and len(lines) < _MAX_LABELS else ():
            lines.setdefault(name, record.line)
        yield record, None if names is None else sorted(set(names))
    if vectors.first_line is not None:
        raise one_hot_error(place(path, vectors.first_line))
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
    return InputError(
        f"{where}: the labels are a row of 0s and 1s, or of probabilities. List the names of those that apply "
        "instead, or give each label a 0/1 column and name these, as in --label_column billing,legal."
    )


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
class _Vectors:
    """Finds files whose cells hold a value for each label, by position, as [1, 0] or [0.9, 0.1] may.

    One such cell could also list labels that are numbered. So all cells must be equally long, and hold only such
    values, and one must differ from [0, 1], which is how the labels 0 and 1 would be listed.
    """

    first_line: int | None = None  # of a cell that differs from [0, 1], while every cell so far may be a vector
    width: int | None = None
    ruled_out: bool = False

    def note(self, items: list[str], line: int) -> None:
        if self.ruled_out:
            return
        self.width = self.width or len(items)
        if not (len(items) == self.width > 1 and all(map(_is_flag_or_probability, items))):
            self.ruled_out, self.first_line = True, None
        elif self.first_line is None and items != ["0", "1"]:
            self.first_line = line


def _is_flag_or_probability(item: str) -> bool:
    """Some write -1 for a label that does not apply."""
    return item.lower() in BITS or ((value := number_in(item)) is not None and (0 <= value <= 1 or value == -1))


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
        if len(parts) > 1 and len(self.split) < _MAX_LABELS:
            self.split.add(text)
        return tidied(parts)

    def _items(self, cell: object) -> list[str] | None:
        if (names := listed_labels(cell)) and len(self.listed) < _MAX_LABELS:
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
