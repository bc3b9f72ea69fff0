"""TSV and CSV."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from reader.tables import table
from reader.tables.header import ROWS_SEARCHED, find_header, note_title, positions
from reader.tables.quoting import is_quoted
from reader.tables.source import read_lines, suffix_of
from reader.tables.table import HeaderScore, Problem, Row, Table, place

logger = logging.getLogger(__name__)

_LONGEST_HEADER = 100_000
_LINE_END = re.compile(r"\r\n?|\n")
_Cells = Iterator[tuple[int, list[str] | Problem]]


class _Header(NamedTuple):
    line: int
    text: str
    delimiter: str
    cells: list[str]


def read_delimited(path: Path, encoding: str, score: HeaderScore, has_header: bool = True) -> Table:
    header = _sniff(path, encoding, score) if has_header else _missing_header(path, encoding)
    lines = islice(read_lines(path, encoding), header.line - 1, None)
    if header.delimiter != "\t" or _tsv_is_quoted(path, encoding, header):
        rows = _quoted_rows(path, lines, header)
    else:
        rows = ((number, line.rstrip("\r\n").split("\t")) for number, line in enumerate(lines, header.line))
    columns = next(rows)[1] if has_header else header.cells
    if isinstance(columns, Problem):
        columns = header.cells
    return Table(columns, _checked(path, rows, columns, header.delimiter), header.line)


def is_prose(path: Path, encoding: str, score: HeaderScore) -> bool:
    """Whether a text file's first lines show neither column names nor columns."""
    head = _head(path, encoding)
    for delimiter in _delimiters(path):
        rows = [_split(lines, delimiter) for _, lines in head]
        if score(rows[0]) or any(score(row) > 1 or row in (["text"], ["text_a"]) for row in rows):
            return False
    return _common_width([lines for _, lines in head], "\t") == 1


def _head(path: Path, encoding: str) -> list[tuple[int, list[str]]]:
    """The first lines that are not blank: each one's number, and itself with those that a cell may run on into."""
    # The limit is global to the process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), table.MAX_DOCUMENT_CHARACTERS))
    numbered = enumerate(read_lines(path, encoding), 1)
    filled = ((number, line[:_LONGEST_HEADER]) for number, line in numbered if line.strip(' \t\r\n,;"'))
    head = list(islice(filled, 2 * ROWS_SEARCHED))
    if not head:
        raise table.no_rows(path)
    lines = [line.replace("\0", "") for _, line in head]
    return [(number, lines[index:]) for index, (number, _) in enumerate(head[:ROWS_SEARCHED])]


def _delimiters(path: Path) -> str:
    return ",;\t|" if suffix_of(path) == ".csv" else "\t,;|"


def _sniff(path: Path, encoding: str, score: HeaderScore) -> _Header:
    """The delimiter is the one that gives the best header. The file's ending only breaks a tie."""
    head, candidates = _head(path, encoding), []
    for delimiter in _delimiters(path):
        rows = [_split(lines, delimiter) for _, lines in head]
        index = find_header(rows, score)
        candidates.append(_Header(head[index][0], head[index][1][0], delimiter, rows[index]))
    # Two familiar names are enough: a document further down may well list more, between commas.
    best = max(candidates, key=lambda found: (min(score(found.cells), 2), -found.line))
    if not score(best.cells):
        best = min(candidates, key=lambda found: (len(found.cells) == 1, found.line, -len(found.cells)))
    elif best.line > head[0][0]:
        note_title(path, best.line, head[0][1][0])
    return best


def _missing_header(path: Path, encoding: str) -> _Header:
    """The delimiter is the first that gives most rows the same number of cells. Without one, a row is one cell."""
    head, delimiters = [lines for _, lines in _head(path, encoding)], _delimiters(path)
    for delimiter in sorted(delimiters, key=lambda found: found != "\t"):  # texts seldom hold a tab
        in_sentences = delimiter not in ("\t", delimiters[0]) and all(
            line.count(delimiter) == line.count(delimiter + " ") for line in head[0]
        )
        if not in_sentences and (width := _common_width(head, delimiter)) > 1:
            return _Header(1, "", delimiter, positions(width))
    return _Header(1, "", delimiters[0], positions(1))


def _common_width(head: list[list[str]], delimiter: str) -> int:
    """That of most rows, else 1."""
    widths, index = Counter[int](), 0
    while index < len(head):
        cells = _split(head[index], delimiter)
        widths[len(cells)] += 1
        index += len(_LINE_END.findall("".join(cells))) + 1
    [(width, count)] = widths.most_common(1)
    return width if count > widths.total() / 2 else 1


def _split(lines: list[str], delimiter: str) -> list[str]:
    """The row that starts on the first line. It runs on only where a quoted cell closes properly."""
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return next(csv.reader([lines[0].rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True), [])


def _tsv_is_quoted(path: Path, encoding: str, header: _Header) -> bool:
    names = [name for name in header.text.rstrip("\r\n").split("\t") if name]
    if (names and all(name.startswith('"') for name in names)) or any(map(_LINE_END.search, header.cells)):
        return True
    lines = islice(enumerate(read_lines(path, encoding), 1), header.line if names else 0, None)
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
        elif cells == columns != positions(width) and width > 1:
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
