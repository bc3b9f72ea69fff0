"""The file of decisions. It is the review's only record, and a training file as it is.

Every change replaces the whole file at once, so a kill or a full disk leaves it as it was before.
"""

import re
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from ernie.automl.options import NO_CLASS
from ernie.curation.file_cell import file_cell
from ernie.inference.writers import DELIMITERS, unguarded, write_answers
from ernie.reviewing.material import LIST_MARK, Material, Value
from ernie.runtime.logs import silenced
from ernie.tasks import Example
from ernie.tasks.fields import Fields
from reader.field_columns import REVIEW_COLUMNS
from reader.labels import label_key
from reader.storage import recover
from reader.tables import Problem, open_table, place
from reader.tables.cells import BadCell, cell_text, label_text
from reader.tables.label_lists import listed_labels, tidied
from reader.tables.literals import literal_in
from tokenization.errors import InputError

SUFFIXES = (".jsonl", *DELIMITERS)
KEY, REVIEWER, TIME = REVIEW_COLUMNS
_SPLITS = re.compile(rf"{LIST_MARK.pattern}|^[\[({{]")  # a reader of sheets could take such a value for several

Row = dict[str, Any]


class Decision(NamedTuple):
    value: Value
    row: Row  # as the file has it, with any columns that the user has added
    tabs: tuple[str, ...] = ("",)  # the one that made it, and any that gave the same answer without having seen it

    @property
    def shown(self) -> dict[str, Any]:
        """Its revision differs from every other decision's on that document."""
        reviewer, time = (unguarded(str(self.row.get(column) or "")) for column in (REVIEWER, TIME))
        revision = f"{time} {self.value} {len(self.tabs)}"
        return {"value": self.value, "revision": revision, "reviewer": reviewer, "time": time}

    def is_before(self, moment: float) -> bool:
        """One whose time cannot be read may be."""
        try:
            return datetime.fromisoformat(self.shown["time"]).timestamp() < moment
        except ValueError:
            return True


class DecisionFile:
    def __init__(self, path: Path, material: Material) -> None:
        self.path, self._material = path, material
        self._is_table = path.suffix.lower() in DELIMITERS
        self.by_key: dict[str, Decision] = {}  # oldest first; the input need not have their documents any more
        self._stamp: tuple[int, int] | None = None
        recover(path.parent, re.sub(r"[][*?]", "?", path.name))
        self.refresh()

    def refresh(self) -> bool:
        """Reads the file again if another program has changed it, and says whether it did."""
        if (stamp := self._present_stamp()) in (self._stamp, None):  # one that has gone is written again
            return False
        self.by_key, self._stamp = self._read() if stamp and stamp[1] else {}, stamp
        return True

    def record(self, number: int, value: Value, reviewer: str, tab: str) -> Decision | None:
        """None removes the document's decision. If the file cannot be written, nothing changes."""
        key = self._material.keys[number]
        changed = {other: one for other, one in self.by_key.items() if other != key}
        if value is not None:
            earlier = self.by_key[key].row if key in self.by_key else {}
            time = datetime.now(timezone.utc).isoformat(timespec="microseconds")
            row = self._document_cells(self._material.documents[number]) | cells_of(value)
            if self._is_table:  # in a list, a label or value gets no leading ', which training would keep
                row |= {name: [row[name]] for name in cells_of(value) if _would_be_guarded(row[name])}
            changed[key] = Decision(value, earlier | row | {KEY: key, REVIEWER: reviewer, TIME: time}, (tab,))
        self._write([one.row for one in changed.values()])
        self.by_key, self._stamp = changed, self._present_stamp()
        return changed.get(key)

    def _document_cells(self, example: Example) -> Row:
        """A table names a file without its text, which a spreadsheet would cut."""
        row = document_cells(example) | file_cell(example.file, str(self.path))
        if example.file and self._is_table:
            del row["text"]
        return row

    def _write(self, rows: list[Row]) -> None:
        columns = dict.fromkeys(column for row in rows for column in row)
        with silenced("ernie.inference.writers"):
            write_answers((columns | row for row in rows), str(self.path))

    def _present_stamp(self) -> tuple[int, int] | None:
        found = self.path.stat() if self.path.exists() else None
        return found and (found.st_mtime_ns, found.st_size * (found.st_size > 3))  # 3 bytes are a byte order mark

    def _read(self) -> dict[str, Decision]:
        material, decisions = self._material, {}
        wanted = list(material.names) if material.task == Fields.name else ["label"]
        with open_table(self.path, lambda cells: 2 * (KEY in cells)) as table:
            columns = list(map(unguarded, table.columns))
            if KEY not in columns:
                raise InputError(
                    f"--output {self.path}: `ernie review` did not write this file, and would replace it. Choose "
                    "another name. To review its labels, give it as --input."
                )
            if missing := [name for name in wanted if name not in columns]:
                raise InputError(
                    f"--output {self.path}: its decisions have no column {missing[0]!r}, so they are for another task. "
                    "Give the flags that it was begun with, or choose another name."
                )
            spellings = {label_key(name): name for name in (NO_CLASS, *material.names)}
            for line, cells in table.rows:
                if isinstance(cells, Problem):
                    raise InputError(f"{place(self.path, line)}: {cells.cause}. {cells.remedy}.")
                row = dict(zip(columns, cells, strict=True))
                try:
                    key, value = cell_text(row[KEY]).strip(), self._value_in(row, spellings)
                except BadCell as bad:
                    raise InputError(f"{place(self.path, line)}: a cell {bad.cause}. {bad.remedy}.") from None
                decisions[key if key and key not in decisions else f"line {line}"] = Decision(value, row)
        return decisions

    def _value_in(self, row: Row, spellings: dict[str, str]) -> Value:
        """`spellings` has the known labels by their keys, so that one typed in another case is no new class."""
        material, names = self._material, self._material.names
        if material.task == Fields.name:
            return {name: _values_in(row[name]) for name in names}
        cell, is_several = row["label"], material.task == "multi_label"
        is_plain = not is_several and isinstance(cell, str) and not cell.startswith('["')
        listed = None if is_plain else listed_labels(cell)
        if listed is None:
            text = unguarded(label_text(cell))
            listed = tidied(re.split("[,;|，；]", text) if is_several and text not in names else [text])
        labels = [one if one in names else spellings.setdefault(label_key(one), one) for one in listed]
        if not is_several and len(labels) != 1:
            raise BadCell("has no label, or several", "Give it one, or review with --task multi_label")
        return sorted(set(labels)) if is_several else labels[0]


def document_cells(example: Example) -> Row:
    second = {} if example.text_b is None else {"text_b": example.text_b}
    return {"id": example.id, "text": str(example.text), **second, **(example.cells or {})}


def cells_of(value: Value) -> Row:
    """As a training file has them."""
    if not isinstance(value, Mapping):
        return {"label": value}
    return {name: own if len(own) > 1 or any(map(_SPLITS.search, own)) else "".join(own) for name, own in value.items()}


def _would_be_guarded(cell: object) -> bool:
    return isinstance(cell, str) and unguarded(f"'{cell}") == cell


def _values_in(cell: object) -> list[str]:
    listed = literal_in(cell) if isinstance(cell, str) else cell
    return [unguarded(text) for one in (listed if isinstance(listed, list) else [cell]) if (text := cell_text(one))]
