"""JSON Lines, and JSON that holds a list of objects."""

import io
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from reader.tables import table
from reader.tables.encoding import check_encoding_name, replacements_note
from reader.tables.json_values import ROW_REMEDY, WRAPPER, Values, document_values, line_values
from reader.tables.label_studio import flattened
from reader.tables.source import CHUNK_SIZE, bounded_lines, open_text, read_lines, suffix_of
from reader.tables.table import STANDARD_INPUT, Problem, Row, SharedLine, Table, file_name, listing, place
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

# Writers leave out keys that have no value, so one object may not show every column.
_OBJECTS_SEARCHED = 100
_LATE_KEYS_NAMED = 20
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def read_json(path: Path, encoding: str) -> Table:
    with open_text(path, encoding) as text:
        head = text.read(CHUNK_SIZE).lstrip("\ufeff \t\r\n")
    first_line = head.partition("\n")[0].strip()
    if suffix_of(path) in (".jsonl", ".ndjson"):
        one_per_line = first_line not in ("{", "[") and not re.match(r"\[\s*\{", head)
    else:
        one_per_line = first_line.startswith("{") and first_line.endswith("}") and not WRAPPER.match(head)
    values = line_values(read_lines(path, encoding)) if one_per_line else document_values(path, encoding)
    return _as_table(path, values)


def read_standard_input(encoding: str | None, errors: str = "strict") -> Table:
    lines = _standard_input_lines(encoding)
    return _as_table(STANDARD_INPUT, line_values(_replacing(lines) if errors == "replace" else lines))


def _replacing(lines: Iterable[str]) -> Iterator[str]:
    first = total = 0
    try:
        for number, line in enumerate(lines, 1):
            line, count = _ESCAPED_BYTE.subn("\ufffd", line)
            first, total = first if total else number, total + count
            yield line
    finally:
        if total:
            logger.warning("%s", replacements_note(place(STANDARD_INPUT, first), total))


def _standard_input_lines(encoding: str | None) -> Iterator[str]:
    if not hasattr(sys.stdin, "buffer"):  # replaced by a text stream, as in a notebook
        yield from bounded_lines(sys.stdin or io.StringIO(), STANDARD_INPUT)
        return
    # Bad bytes become lone surrogates, which are reported with their line when the cell is read.
    text = io.TextIOWrapper(sys.stdin.buffer, check_encoding_name(encoding or "utf-8"), "surrogateescape")
    try:
        yield from bounded_lines(text, STANDARD_INPUT)
    except UnicodeError:
        raise InputError(f"standard input is not valid {encoding}. Correct --encoding.") from None
    finally:
        if not text.closed:
            text.detach()  # or it would close standard input


def _as_table(path: str | Path, values: Values) -> Table:
    values = ((line, flattened(value)) for line, value in values)
    head = list(islice(values, _OBJECTS_SEARCHED))
    if not head:
        raise table.no_rows(path)
    keys = (key for _, value in head if isinstance(value, dict) for key in value)
    columns = list(dict.fromkeys(keys))
    if not columns:
        line, value = head[0]
        cause = value.cause if isinstance(value, Problem) else "expected an object with keys"
        raise InputError(f"{file_name(path)}, line {line}: {cause}. {ROW_REMEDY}.")
    return Table(columns, _rows(path, chain(head, values), columns), head[0][0])


def _rows(path: str | Path, values: Iterable[tuple[int, object]], columns: list[str]) -> Iterator[Row]:
    seen = set(columns)
    previous = 0
    for item, (line, value) in enumerate(values, 1):
        if line == previous:
            line = SharedLine(line)
            line.item = item
        previous = line
        if isinstance(value, dict):
            if not value.keys() <= seen and len(seen) < len(columns) + _LATE_KEYS_NAMED:
                late = [key for key in value if key not in seen]
                seen.update(late)
                logger.warning(
                    "%s: %s is not read, as the first %d rows lack it. If it is needed, add it to the first row.",
                    place(path, line), listing(late), _OBJECTS_SEARCHED,
                )  # fmt: skip
            yield line, [value.get(name) for name in columns]
        else:
            yield line, value if isinstance(value, Problem) else Problem("not a JSON object", ROW_REMEDY)
