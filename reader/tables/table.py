"""What every format is read into: column names and a stream of rows."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tokenization.errors import InputError

MAX_DOCUMENT_CHARACTERS = 100_000_000
STANDARD_INPUT = "-"


class Problem(NamedTuple):
    """Stands in for a row or cell that cannot be read. The caller decides whether to stop or to skip it."""

    cause: str
    remedy: str


# The line where the row starts, and one cell per column. Blank rows are left out.
Row = tuple[int, list[object] | list[str] | Problem]
# How many of a row's cells are column names that the caller knows. It tells the header from a title above it.
HeaderScore = Callable[[Sequence[str]], int]


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: Iterator[Row]
    header_line: int = 1


def file_name(path: str | Path) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


def row_unit(path: str | Path) -> str:
    if str(path).lower().endswith((".xlsx", ".xlsm", ".parquet")):
        return "row"
    return "document" if os.path.isdir(path) else "line"  # noqa: PTH112 (Path.is_dir can raise)


def place(path: str | Path, line: int) -> str:
    """Where a row is, for the start of a message."""
    return f"{file_name(path)}, {row_unit(path)} {line}"


def excerpt(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listing(names: Sequence[str], most: int = 20) -> str:
    shown = ", ".join(excerpt(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def too_long(where: str) -> InputError:
    return InputError(
        f"{where}: the document is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} characters. "
        "Split it, or check that the file has one document per row."
    )


def no_rows(path: str | Path) -> InputError:
    return InputError(f"{file_name(path)}: the file is empty. It needs one row for each document.")


def missing_extra(path: Path, package: str) -> InputError:
    return InputError(
        f'{path}: reading this format needs {package}. Run `pip install "ernie-finetune[tables]"` '
        f"(or `pip install {package}`), or save the file as CSV."
    )
