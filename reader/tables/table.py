"""What every format is read into: column names and a stream of rows."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tokenization.errors import InputError

MAX_DOCUMENT_CHARACTERS = 100_000_000
STANDARD_INPUT = "-"


class Problem(NamedTuple):
    """Stands in for a row or cell that cannot be read. The caller decides whether to stop or to skip it."""

    cause: str
    remedy: str

    @classmethod
    def of(cls, error: InputError, where: str) -> "Problem":
        """From a message of the usual form: the place, the cause, and the remedy as the last sentence."""
        message = str(error).removeprefix(where).lstrip(":, ").removesuffix(".")
        cause, _, remedy = message.rpartition(". ")
        return cls(cause, remedy) if cause else cls(message, "Correct it")


# The line where the row starts, and one cell per column. Blank rows are left out.
Row = tuple[int, list[object] | list[str] | Problem]
# How many of a row's cells are column names that the caller knows. It tells the header from a title above it.
HeaderScore = Callable[[Sequence[str]], int]


class MissingExtra(InputError):
    """No fault of the file, so never a bad row."""


class FileNumber(int):
    """Stands for the line where a document is a whole file."""

    path: Path

    @classmethod
    def of(cls, number: int, path: Path) -> "FileNumber":
        numbered = cls(number)
        numbered.path = path
        return numbered


class ListedLine(int):
    """The line of a sheet's row whose document is a file."""

    line: int
    path: Path

    @classmethod
    def of(cls, line: int, path: Path) -> "ListedLine":
        listed = cls(line)
        listed.line, listed.path = line, path
        return listed


class SharedLine(int):
    """A line that an earlier row starts on too, as in JSON without line breaks."""

    item: int


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: Iterator[Row]
    header_line: int = 1
    about_files: frozenset[int] = frozenset()  # columns that name or repeat the documents' files, and are no fields

    def peek(self, count: int) -> tuple[list[Sequence[object]], "Table"]:
        """The cells of the sound rows among the first `count`, and a table that still has all its rows."""
        head = list(islice(self.rows, count))
        sound: list[Sequence[object]] = [cells for _, cells in head if not isinstance(cells, Problem)]
        return sound, replace(self, rows=chain(head, self.rows))

    def with_column(self, name: str, cell_of: Callable[[Sequence[object]], object]) -> "Table":
        """With a column that is worked out from each row. It replaces one of that name."""
        index = self.columns.index(name) if name in self.columns else len(self.columns)
        rows = (
            (line, cells if isinstance(cells, Problem) else [*cells[:index], cell_of(cells), *cells[index + 1 :]])
            for line, cells in self.rows
        )
        return replace(self, columns=[*self.columns[:index], name, *self.columns[index + 1 :]], rows=rows)


def file_name(path: str | Path) -> str:
    return "standard input" if str(path) == STANDARD_INPUT else str(path)


def row_unit(path: str | Path) -> str:
    if str(path).lower().endswith((".xlsx", ".xlsm", ".parquet")):
        return "row"
    return "document" if os.path.isdir(path) else "line"  # noqa: PTH112 (Path.is_dir can raise)


def place(path: str | Path, line: int) -> str:
    """Where a row is, for the start of a message."""
    if isinstance(line, FileNumber):
        return line_name(line)
    return f"{file_name(path)}, {row_unit(path)} {line_name(line)}"


def line_name(line: int) -> str:
    if isinstance(line, ListedLine):
        return line_name(line.line)
    if isinstance(line, SharedLine):
        return f"{line} (item {line.item})"
    return str(line.path if isinstance(line, FileNumber) else line)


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


def missing_extra(path: Path, package: str, extra: str = "tables") -> InputError:
    return MissingExtra(
        f'{path}: this format needs {package}. Run `pip install ".[{extra}]"` in the toolkit\'s folder '
        f"(or `pip install {package}`), or save the file as {'CSV' if extra == 'tables' else 'text'}."
    )
