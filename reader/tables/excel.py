"""Excel workbooks."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from reader.tables.header import ROWS_SEARCHED, find_header, note_title, positions
from reader.tables.source import check_unpacked_size, open_bytes
from reader.tables.table import HeaderScore, Problem, Row, Table, listing, missing_extra, no_rows, place
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

ALLOWED_BYTES = 200_000_000
# Excel stores control characters, such as the carriage return, as _x000D_.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
_SheetRow = tuple[int, list[object]]


@contextmanager
def open_workbook(path: Path, score: HeaderScore, header: bool = True) -> Iterator[Table]:
    try:
        import openpyxl
    except ImportError:
        raise missing_extra(path, "openpyxl") from None
    with open_bytes(path) as file:
        check_unpacked_size(path, file, ALLOWED_BYTES)
        with _damage_reported(path), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
        try:
            yield _best_sheet(path, workbook, score, header)
        finally:
            workbook.close()


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl passes on whatever zipfile, the XML parser or its own code raise
        raise InputError(
            f"{path}: not an xlsx workbook, or a damaged one ({error}). Save it again as xlsx or CSV."
        ) from None


def _best_sheet(path: Path, workbook: Any, score: HeaderScore, header: bool) -> Table:
    """The first visible sheet among those with the most familiar header, which passes over a cover sheet."""
    heads = {
        sheet: head
        for sheet in workbook.worksheets
        if sheet.sheet_state == "visible" and (head := list(islice(_filled_rows(path, sheet), ROWS_SEARCHED)))
    }
    if not heads:
        raise no_rows(path)
    sheet = max(heads, key=lambda sheet: max(score(_as_names(cells)) for _, cells in heads[sheet]))
    if others := [other.title for other in heads if other is not sheet]:
        logger.warning("%s: only the sheet %r is read, not %s.", path, sheet.title, listing(others))
    names = [_as_names(cells) for _, cells in heads[sheet]]
    if not header:
        columns = positions(max(index + 1 for row in names for index, name in enumerate(row) if name))
        return Table(columns, _fitted(path, _filled_rows(path, sheet), columns), heads[sheet][0][0])
    index = find_header(names, score)
    line, columns = heads[sheet][index][0], names[index]
    if index:
        note_title(path, line, " ".join(names[0]))
    return Table(columns, _fitted(path, islice(_filled_rows(path, sheet), index + 1, None), columns), line)


def _as_names(cells: list[object]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in cells]


def _filled_rows(path: Path, sheet: Any) -> Iterator[_SheetRow]:
    with _damage_reported(path):
        sheet.reset_dimensions()  # some writers record a wrong size, which would cut the sheet short
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = [_shown_value(cell) for cell in row]
            if any(name.strip() for name in _as_names(cells)):
                yield number, cells


def _shown_value(cell: Any) -> object:
    value = cell.value
    if cell.data_type == "e":
        return Problem(f"holds the spreadsheet error {value}", "Correct the formula")
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), value)
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def _fitted(path: Path, rows: Iterator[_SheetRow], columns: list[str]) -> Iterator[Row]:
    """A cell cannot spill into its neighbour here, so rows of another length are no sign of damage."""
    width = len(columns)
    for number, cells in rows:
        cells = cells[:width] + [None] * (width - len(cells))
        if width > 1 and _as_names(cells) == columns:
            logger.warning("%s repeats the header and is not read as a document.", place(path, number))
        else:
            yield number, cells
