"""Rows as an Excel workbook, in which every text is a text and never a formula."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from reader.tables.table import missing_extra
from tokenization.errors import InputError

MAX_CELL, MAX_ROWS, MAX_COLUMNS = 32_767, 1_048_576, 16_384  # Excel's own limits
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def check_openpyxl(path: Path) -> None:
    try:
        import openpyxl  # noqa: F401
    except ImportError:
        raise missing_extra(path, "openpyxl") from None


def write_workbook(rows: Iterable[Sequence[Any]], draft: Path, name: str) -> None:
    """The first row is the header. `name` is the file's, for messages."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font

    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Answers")
    sheet.freeze_panes = "B2"
    try:
        for number, row in enumerate(rows, 1):
            if number > MAX_ROWS or len(row) > MAX_COLUMNS or any(len(str(value)) > MAX_CELL for value in row):
                raise InputError(
                    f"{name}, row {number}: Excel holds {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELL:,} "
                    "characters in a cell, and this is more. Write a .csv or .jsonl file."
                )
            cells = [WriteOnlyCell(sheet, _escaped(value) if isinstance(value, str) else value) for value in row]
            for cell, value in zip(cells, row, strict=True):
                if isinstance(value, str):
                    cell.data_type = "s"
                if number == 1:
                    cell.font = Font(bold=True)
            sheet.append(cells)
    finally:
        workbook.save(draft)  # this also removes its temporary file; the caller discards a draft that failed


def _escaped(text: str) -> str:
    """As Excel stores control characters. Half of a surrogate pair, which a file's name can have, is spelt out."""
    return _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", text.encode(errors="backslashreplace").decode())
