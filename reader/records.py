"""Documents and their labels, streamed from a file in any supported format."""

import logging
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, cast

from reader.feature_cells import Cells, feature_cell, feature_indices
from reader.field_columns import field_columns, read_cells
from reader.file_column import DocumentRole
from reader.layout import open_columns, zero_one_columns
from reader.options import ReadOptions
from reader.tables import Problem, Table, place
from reader.tables import table as tables
from reader.tables.cells import BadCell, cell_text, label_text
from reader.tables.columns import Columns, MissingColumn, choose_columns, column_key
from reader.tables.label_lists import listed_labels
from reader.tables.label_studio import check_label_column
from reader.tables.label_studio_fields import with_span_fields
from reader.tables.table import FileNumber, ListedLine, excerpt, file_name
from tokenization.errors import InputError

__all__ = ["ReadOptions", "Record", "place", "read_records"]

logger = logging.getLogger(__name__)

_SKIPPED_ROWS_PER_WARNING = 100
_WHOLE_ROW = "\0"  # the name of a column that no file has

Parser = Callable[[object], Any]


class Record(NamedTuple):
    id: str | int  # the id cell, or without an id column the row's number from 0
    text: str
    text_b: str | None
    label: str | None
    line: int  # the line or sheet row where the record starts

    @property
    def file(self) -> str | None:
        """The path of the document's file, if it is one. That of a mailbox's message ends in # and its number."""
        return str(self.line.path) if isinstance(self.line, FileNumber | ListedLine) else None

    @property
    def cells(self) -> Cells | None:
        """Those of --feature_columns, if it names any."""
        return getattr(self, "further_cells", None)


class _RecordWithCells(Record):
    """The cells are no sixth item, since programs unpack a record into five."""

    further_cells: Cells


def read_records(
    path: str | Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
    *,
    empty_labels: bool = False,
    labelled: bool | None = True,
    limit: int | None = None,
    on_bad_row: Callable[[int, Problem], None] | None = None,
    parse_label: Callable[[object], Any] | None = None,
    fields: bool = False,
) -> Iterator[Record]:
    """The records in the first `limit` rows of a file, a folder or "-" (JSON Lines on standard input).

    Labels are required if `labelled` is True, ignored if it is False, and read where the file has a column
    for them if it is None. `on_bad_row` is given each bad row's line and problem, and reading goes on.
    `parse_label` makes a record's label of its cell, and may raise BadCell.
    With `fields`, there are several label columns, and a label maps each one's name to what `parse_label` made.
    """
    parse_label = parse_label or partial(_label, empty_labels)
    with _opened(path, options, labelled, empty_labels, parse_label, fields) as (table, columns, parse_label):
        features = feature_indices(place(path, table.header_line), table, options)
        record = partial(_record, table, columns, parse_label)
        skipped = _SkippedRows(path)
        rows = unlabelled = 0
        try:
            for rows, (line, cells) in enumerate(islice(table.rows, limit), 1):
                if options.only_labelled_rows and _lacks_label(cells, columns):
                    unlabelled += 1
                    continue
                found = cells if isinstance(cells, Problem) else record(cells, rows - 1, line)
                if features and isinstance(found, Record):
                    found = _with_cells(found, {name: cells[at] for name, at in features.items()}, options)
                if isinstance(found, Record):
                    yield found
                elif on_bad_row:
                    on_bad_row(line, found)
                elif options.on_bad_row:
                    options.on_bad_row(place(path, line), found)
                elif options.skip_bad_rows:
                    skipped.add(line, found)
                else:
                    raise InputError(
                        f"{place(path, line)}: {found.cause}. {found.remedy}, "
                        "or pass --skip_bad_rows true to leave such rows out."
                    )
        finally:
            skipped.report()
    if unlabelled and rows == unlabelled + skipped.count:
        raise InputError(f"{file_name(path)}: no row has a label. Leave --train_set out, and give --label_names.")
    if rows == skipped.count and limit != 0:
        cause = f"all {rows:,} rows are bad. Correct them" if rows else "there is only a header. Add rows below it"
        raise InputError(f"{file_name(path)}: no documents, because {cause}.")


@contextmanager
def _opened(
    path: str | Path, options: ReadOptions, labelled: bool | None, several: bool, parse: Parser, fields: bool
) -> Iterator[tuple[Table, Columns, Parser]]:
    """The table, its columns, and what reads its label cell. For fields, that cell is the whole row."""
    if not fields:
        with open_columns(path, options, labelled) as (table, requested):
            where = place(path, table.header_line)
            reserved = feature_indices(where, table, options).values()
            columns, table = _columns(where, table, requested, labelled, several, reserved)
            yield table, columns, parse
        return
    preferred = {flag: name for flag, name in options.preferred.items() if flag != "label_column"}
    names = (options.label_column or options.preferred.get("label_column") or "").split(",")
    unlabelled, document = replace(options, label_column=None, preferred=preferred), DocumentRole(guessed=False)
    with open_columns(path, unlabelled, False, names, labelled is False, document) as (table, requested):
        where = place(path, table.header_line)
        columns = choose_columns(where, table.columns, requested, False)
        table = table if labelled is False else with_span_fields(where, table, columns.text)
        if found := field_columns(where, table, columns, options, labelled):
            columns, table = columns._replace(label=len(table.columns)), table.with_column(_WHOLE_ROW, list)
        yield table, columns, lambda cells: read_cells(found, parse, cast(Sequence[object], cells))


def _columns(
    where: str, table: Table, requested: dict[str, str], labelled: bool | None, several: bool, reserved: Iterable[int]
) -> tuple[Columns, Table]:
    """With `several` labels to a row, a 0/1 column for each must not pass for one column of labels."""
    try:
        columns = choose_columns(where, table.columns, requested, labelled, reserved)
    except MissingColumn as error:
        if isinstance(table.header_line, FileNumber):
            raise InputError(
                f"{where}: these files have no labels. Give a folder with a subfolder per class."
            ) from None
        marked = [] if "label" in requested or not labelled else zero_one_columns(table)[0]
        raise InputError(f"{error} {_offer(marked)}" if len(marked) > 1 else str(error)) from None
    name = "" if columns.label is None else table.columns[columns.label]
    if name and labelled is not False and "label" not in requested:
        table = check_label_column(where, table, name)
    if labelled is False or "label" in requested or len(table.columns) < 3 or column_key(name) in ("label", "labels"):
        return columns, table
    marked, table = zero_one_columns(table)
    if len(marked) > 1 and name in (*marked, ""):
        if several:
            raise InputError(f"{where}: no column lists the labels. {_offer(marked)}")
        if name:
            logger.warning("%s: only %s is read as the label. %s", where, excerpt(name), _offer(marked))
    return columns, table


def _lacks_label(cells: Sequence[object] | Problem, columns: Columns) -> bool:
    """An empty list is a label: it says that none of several applies."""
    if isinstance(cells, Problem) or columns.label is None:
        return False
    cell = cells[columns.label]
    return cell is None or cell != cell or (isinstance(cell, str) and not cell.strip())  # NaN is not itself


def _offer(marked: list[str]) -> str:
    return f"If each 0/1 column is a label, pass --label_column {shlex.quote(','.join(marked))}."


def _label(may_be_empty: bool, cell: object) -> str:
    if any(isinstance(item, dict) for item in (cell if isinstance(cell, list) else [cell])):
        cell = listed_labels(cell)
    label = label_text(cell)
    if not (label or may_be_empty) and cell != []:  # an empty list says that none of several labels applies
        raise BadCell("is empty", "Give the row a label")
    return label


def _record(
    table: Table,
    columns: Columns,
    parse_label: Callable[[object], Any],
    cells: Sequence[object],
    number: int,
    line: int,
) -> Record | Problem:
    text_b = label = None
    index = columns.text  # follows the cell being read, for the message
    try:
        text = _document(cells[index])
        if columns.text_b is not None:
            text_b = _document(cells[index := columns.text_b])
        if columns.label is not None:
            label = parse_label(cells[index := columns.label])
        identifier = number if columns.id is None else cell_text(cells[index := columns.id]).strip()
    except BadCell as bad:
        if table.columns[index] == _WHOLE_ROW:
            return Problem(f"the cell {bad.cause}", bad.remedy)
        role = {columns.id: "id", columns.label: "label"}.get(index, "text")
        return Problem(f"the {role} (column {excerpt(table.columns[index])}) {bad.cause}", bad.remedy)
    return Record(identifier, text, text_b, label, line)


def _with_cells(record: Record, values: dict[str, object], options: ReadOptions) -> Record | Problem:
    found = _RecordWithCells(*record)
    found.further_cells = {}
    for name, value in values.items():
        try:
            found.further_cells[name] = feature_cell(value)
            if check := options.cell_checks.get(name):
                check(found.further_cells[name])
        except BadCell as bad:
            return Problem(f"column {excerpt(name)} {bad.cause}", bad.remedy)
    return found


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
        first = next(iter(self.lines_by_cause.values()))[0]
        unit = "file" if isinstance(first, FileNumber) else tables.row_unit(self.path)
        details = "".join(
            f"\n  {unit}{'s' * (len(lines) > 1)} {', '.join(map(tables.line_name, lines))}: {cause}"
            for cause, lines in self.lines_by_cause.items()
        )
        logger.warning("%s: skipped %d bad %s:%s", file_name(self.path), count, "row" + "s" * (count > 1), details)
        self.lines_by_cause = {}
