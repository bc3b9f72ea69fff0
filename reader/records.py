"""Documents and their labels, streamed from a file in any supported format."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reader.tables import Problem, Table, open_table, place
from reader.tables import table as tables
from reader.tables.cells import BadCell, cell_text, label_text
from reader.tables.columns import Columns, choose_columns, column_key, count_familiar
from reader.tables.table import excerpt, file_name
from tokenization.errors import InputError

__all__ = ["ReadOptions", "Record", "place", "read_records"]

logger = logging.getLogger(__name__)

_SKIPPED_ROWS_PER_WARNING = 100


@dataclass(frozen=True)
class ReadOptions:
    """What is left as None is worked out from the file."""

    text_column: str | None = None
    text_b_column: str | None = None
    label_column: str | None = None
    id_column: str | None = None
    encoding: str | None = None
    skip_bad_rows: bool = False
    preferred: Mapping[str, str] = field(default_factory=dict)  # as the four columns above, but only if they are there

    def columns(self, present: Sequence[str] | None = None) -> dict[str, str]:
        """The names that were asked for, by role. Preferred ones count if they are `present`, or that is unknown."""
        keys = None if present is None else set(map(column_key, present))
        preferred = {flag: name for flag, name in self.preferred.items() if keys is None or column_key(name) in keys}
        return {
            role: name
            for role in Columns._fields
            if (name := getattr(self, f"{role}_column") or preferred.get(f"{role}_column"))
        }


class Record(NamedTuple):
    id: str | int  # the id cell, or without an id column the row's number from 0
    text: str
    text_b: str | None
    label: str | None
    line: int  # the line or sheet row where the record starts


def read_records(
    path: str | Path,
    options: ReadOptions = ReadOptions(),
    *,
    empty_labels: bool = False,
    labelled: bool | None = True,
    limit: int | None = None,
    on_bad_row: Callable[[int, Problem], None] | None = None,
) -> Iterator[Record]:
    """The records in the first `limit` rows of a file, a folder or "-" (JSON Lines on standard input).

    Labels are required if `labelled` is True, ignored if it is False, and read where the file has a column
    for them if it is None. `on_bad_row` is given each bad row's line and problem, and reading goes on.
    """
    with open_table(path, partial(count_familiar, options.columns().values()), options.encoding) as table:
        columns = choose_columns(
            place(path, table.header_line), table.columns, options.columns(table.columns), labelled
        )
        record, skipped = partial(_record, table, columns, empty_labels), _SkippedRows(path)
        rows = 0
        try:
            for rows, (line, cells) in enumerate(islice(table.rows, limit), 1):
                found = cells if isinstance(cells, Problem) else record(cells, rows - 1, line)
                if isinstance(found, Record):
                    yield found
                elif on_bad_row:
                    on_bad_row(line, found)
                elif options.skip_bad_rows:
                    skipped.add(line, found)
                else:
                    raise InputError(
                        f"{place(path, line)}: {found.cause}. {found.remedy}, "
                        "or pass --skip_bad_rows true to leave such rows out."
                    )
        finally:
            skipped.report()
    if rows == skipped.count and limit != 0:
        cause = f"all {rows:,} rows are bad. Correct them" if rows else "there is only a header. Add rows below it"
        raise InputError(f"{file_name(path)}: no documents, because {cause}.")


def _record(
    table: Table, columns: Columns, empty_labels: bool, cells: Sequence[object], number: int, line: int
) -> Record | Problem:
    text_b = label = None
    index = columns.text  # follows the cell being read, for the message
    try:
        text = _document(cells[index])
        if columns.text_b is not None:
            text_b = _document(cells[index := columns.text_b])
        if columns.label is not None:
            label = label_text(cells[index := columns.label])
            # An empty list says that none of several labels applies. So does an empty cell, with `empty_labels`.
            if not (label or empty_labels) and cells[index] != []:
                raise BadCell("is empty", "Give the row a label")
        identifier = number if columns.id is None else cell_text(cells[index := columns.id]).strip()
    except BadCell as bad:
        role = {columns.id: "id", columns.label: "label"}.get(index, "text")
        return Problem(f"the {role} (column {excerpt(table.columns[index])}) {bad.cause}", bad.remedy)
    return Record(identifier, text, text_b, label, line)


def _document(cell: object) -> str:
    text = cell_text(cell)
    if not text or text.isspace():
        raise BadCell("is empty", "Fill it in")
    if len(text) > tables.MAX_DOCUMENT_CHARACTERS:
        raise BadCell(f"is longer than the limit of {tables.MAX_DOCUMENT_CHARACTERS:,} characters", "Split it")
    return text


class _SkippedRows:
    """Lists every skipped row, a hundred to a warning, so that memory does not grow with the file."""

    def __init__(self, path: str | Path) -> None:
        self.path = path
        self.count = 0
        self.lines_by_cause: dict[str, list[int]] = {}

    def add(self, line: int, problem: Problem) -> None:
        self.lines_by_cause.setdefault(problem.cause, []).append(line)
        self.count += 1
        if self.count % _SKIPPED_ROWS_PER_WARNING == 0:
            self.report()

    def report(self) -> None:
        if not self.lines_by_cause:
            return
        count = sum(map(len, self.lines_by_cause.values()))
        unit = tables.row_unit(self.path)
        details = "".join(
            f"\n  {unit}{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}: {cause}"
            for cause, lines in self.lines_by_cause.items()
        )
        logger.warning("%s: skipped %d bad %s:%s", file_name(self.path), count, "row" + "s" * (count > 1), details)
        self.lines_by_cause = {}
