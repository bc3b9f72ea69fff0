"""TSV and CSV."""

import csv
import logging
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reader.tables import table
from reader.tables.header import ROWS_SEARCHED, find_header, note_title
from reader.tables.quoting import is_quoted
from reader.tables.source import read_lines, suffix_of
from reader.tables.table import HeaderScore, Problem, Row, Table, place

logger = logging.getLogger(__name__)

_LONGEST_HEADER = 100_000
_Cells = Iterator[tuple[int, list[str] | Problem]]


class _Header(NamedTuple):
    line: int
    text: str
    delimiter: str
    cells: list[str]


def read_delimited(path: Path, encoding: str, score: HeaderScore) -> Table:
    # The limit is global to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), table.MAX_DOCUMENT_CHARACTERS))
    header = _sniff(path, encoding, score)
    lines = islice(read_lines(path, encoding), header.line - 1, None)
    if header.delimiter != "\t" or _tsv_is_quoted(path, encoding, header):
        rows = _quoted_rows(path, lines, header)
    else:
        rows = ((number, line.rstrip("\r\n").split("\t")) for number, line in enumerate(lines, header.line))
    _, columns = next(rows)
    if isinstance(columns, Problem):
        columns = header.cells
    return Table(columns, _checked(path, rows, columns, header.delimiter), header.line)


def _sniff(path: Path, encoding: str, score: HeaderScore) -> _Header:
    """The delimiter is the one that gives the best header. The file's ending only breaks a tie."""
    numbered = enumerate(read_lines(path, encoding), 1)
    filled = ((number, line[:_LONGEST_HEADER]) for number, line in numbered if line.strip(' \t\r\n,;"'))
    head = list(islice(filled, ROWS_SEARCHED))
    if not head:
        raise table.no_rows(path)
    candidates = []
    for delimiter in ",;\t|" if suffix_of(path) == ".csv" else "\t,;|":
        rows = [_split(line, delimiter) for _, line in head]
        index = find_header(rows, score)
        candidates.append(_Header(*head[index], delimiter, rows[index]))
    # Two familiar names are enough: a document further down may well list more, between commas.
    best = max(candidates, key=lambda found: (min(score(found.cells), 2), -found.line))
    if not score(best.cells):
        best = min(candidates, key=lambda found: (len(found.cells) == 1, found.line, -len(found.cells)))
    elif best.line > head[0][0]:
        note_title(path, best.line, head[0][1])
    return best


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.replace("\0", "")], delimiter=delimiter, skipinitialspace=True), [])


def _tsv_is_quoted(path: Path, encoding: str, header: _Header) -> bool:
    names = [name for name in header.text.rstrip("\r\n").split("\t") if name]
    if all(name.startswith('"') for name in names):
        return True
    lines = islice(enumerate(read_lines(path, encoding), 1), header.line, None)
    return is_quoted(path, lines, len(header.cells))


def _quoted_rows(path: Path, lines: Iterator[str], header: _Header) -> _Cells:
    # A header typed as `id, text` shows that spaces after a delimiter are layout.
    spaced = header.text.count(header.delimiter + " ") == len(header.cells) - 1 > 0
    rows = csv.reader(lines, delimiter=header.delimiter, strict=True, skipinitialspace=spaced)
    while True:
        start = header.line + rows.line_num
        try:
            yield start, next(rows)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise table.too_long(place(path, start)) from None
            end = header.line + rows.line_num - 1
            extent = f", in a row that runs on to line {end}" if end > start else ""
            cause = f"a quoted cell is not closed properly{extent} ({error})"
            yield start, Problem(cause, 'Wrap the whole cell in quotation marks and double those inside ("")')


def _checked(path: Path, rows: _Cells, columns: list[str], delimiter: str) -> Iterator[Row]:
    width = len(columns)
    named = max((index + 1 for index, name in enumerate(columns) if name.strip()), default=width)
    for line, cells in rows:
        if isinstance(cells, Problem):
            yield line, cells
        elif not any(map(str.strip, cells)):
            continue
        elif cells == columns and width > 1:
            logger.warning("%s repeats the header and is not read as a document.", place(path, line))
        elif len(cells) == width:
            yield line, cells
        elif len(cells) >= named and not any(map(str.strip, cells[named:])):
            yield line, cells[:named] + [""] * (width - named)
        else:
            yield line, _wrong_width(len(cells), named, delimiter)


def _wrong_width(found: int, expected: int, delimiter: str) -> Problem:
    cause = f"the row has {found} {'cell' if found == 1 else 'cells'} but the header has {expected}"
    if found < expected:
        return Problem(cause, "Add what is missing (a text with a line break must be in quotation marks)")
    name = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "|"}[delimiter]
    return Problem(cause, f"Put a text that contains a {name} in quotation marks")
