"""Rows with a document, and in each field's column the values that a person typed."""

import datetime
import re
from collections.abc import Iterator

from ernie.tasks.base import Example
from reader.options import ReadOptions
from reader.records import read_records
from reader.tables.cells import BadCell, cell_text
from reader.tables.literals import literal_in
from reader.tables.table import Problem

# How people say that a document has no value. "No", 0 and a tick are values.
_NO_VALUE = re.compile(
    r"(?i)[\s_?？./\\‐-―−－-]*|n/?a|n\.a\.?|#n/a|none|null|nil|nan"
    r"|not (applicable|available|specified|stated)|无|不适用|未提及"
)


def read_fields(path: str, options: ReadOptions, labelled: bool | None, limit: int | None) -> Iterator[Example]:
    """An example's label maps each field to its cell: a text, which is empty without a value, or a list of them."""
    for record in read_records(path, options, labelled=labelled, limit=limit, parse_label=_content, fields=True):
        yield Example.of_record(record, path, record.label)


def _content(cell: object) -> str | list[str]:
    if isinstance(cell, Problem):  # it is a tuple, and would pass for a list of values
        raise BadCell(*cell)
    listed = literal_in(cell) if isinstance(cell, str) else cell
    if isinstance(listed, dict) or (isinstance(listed, list) and any(isinstance(one, list | dict) for one in listed)):
        raise BadCell("holds objects", "Write the values themselves, without offsets")
    if isinstance(listed, list | tuple):
        return [item for item in map(_item, listed) if item]
    return _item(cell)


def _item(cell: object) -> str:
    if isinstance(cell, float) and abs(cell) < 1e15:
        cell = round(cell, 10) if cell.is_integer() else format(round(cell, 10), ".10f").rstrip("0")  # never 1e-05
    if isinstance(cell, datetime.time) and not cell.second:
        cell = cell.isoformat("minutes")
    text = cell_text(cell.date() if isinstance(cell, datetime.datetime) else cell).strip()
    return "" if _NO_VALUE.fullmatch(text) else text
