"""JSON Lines, and JSON that holds a list of objects."""

import io
import json
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from reader.tables import table
from reader.tables.encoding import check_encoding_name
from reader.tables.source import CHUNK_SIZE, bounded_lines, open_text, read_lines, suffix_of
from reader.tables.table import STANDARD_INPUT, Problem, Row, Table, excerpt, file_name, listing, place
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

_Values = Iterator[tuple[int, object]]
# Writers leave out keys that have no value, so one object may not show every column.
_OBJECTS_SEARCHED = 100
_LATE_KEYS_NAMED = 20
_ROW_REMEDY = 'Write each row as one object, such as {"text": "...", "label": "..."}'
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
# The opening of {"data": [{...}, ...]}, perhaps with plain values such as a version before the list.
_WRAPPER = re.compile(
    r'\{\s*(?:"[^"]*"\s*:\s*(?:"[^"]*"|[\w.+-]+)\s*,\s*)*'
    r'"(?:data|rows|records|items|examples|documents)"\s*:\s*(?=\[\s*\{)'
)


def _without_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object] | Problem:
    members = dict(pairs)
    if len(members) == len(pairs):
        return members
    seen: set[str] = set()
    for key, _ in pairs:
        if key in seen:
            break
        seen.add(key)
    return Problem(f"the key {excerpt(key)} occurs twice", "Keep one of them")


# Numbers stay as they were typed, so that an id of 1.10 or of thirty digits is not rounded.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, object_pairs_hook=_without_repeated_keys, strict=False)


def read_json(path: Path, encoding: str) -> Table:
    with open_text(path, encoding) as text:
        head = text.read(CHUNK_SIZE).lstrip("\ufeff \t\r\n")
    first_line = head.partition("\n")[0].strip()
    if suffix_of(path) in (".jsonl", ".ndjson"):
        one_per_line = first_line not in ("{", "[") and not re.match(r"\[\s*\{", head)
    else:
        one_per_line = first_line.startswith("{") and first_line.endswith("}") and not _WRAPPER.match(head)
    values = _line_values(read_lines(path, encoding)) if one_per_line else _document_values(path, encoding)
    return _as_table(path, values)


def read_standard_input(encoding: str | None) -> Table:
    return _as_table(STANDARD_INPUT, _line_values(_standard_input_lines(encoding)))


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


def _line_values(lines: Iterable[str]) -> _Values:
    for number, line in enumerate(lines, 1):
        if line := line.strip():
            try:
                yield number, _DECODER.decode(line.removesuffix(","))
            except json.JSONDecodeError as error:
                yield number, Problem(f"not valid JSON ({error.msg}: column {error.colno})", _ROW_REMEDY)
            except RecursionError:
                yield number, Problem("the JSON is nested too deeply", _ROW_REMEDY)


class _Scanner:
    """Takes JSON values off the front of a file one at a time; the json module alone would load all of it."""

    def __init__(self, path: Path, text: TextIO) -> None:
        self.path, self.text = path, text
        self.buffer, self.position, self.line = "", 0, 1

    def peek(self) -> str:
        """The next character that is not white space, or nothing at the end of the file."""
        while True:
            self.take(_SPACE)
            if self.position < len(self.buffer) or not self._read_more():
                return self.buffer[self.position : self.position + 1]

    def take(self, expected: str | re.Pattern[str]) -> bool:
        if isinstance(expected, str):
            return self.peek() == expected and self._advance(self.position + 1)
        found = expected.match(self.buffer, self.position)
        return found is not None and self._advance(found.end())

    def value(self) -> tuple[int, object]:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.buffer, self.position)
            except json.JSONDecodeError as error:
                cut_by_buffer = error.msg.startswith("Unterminated") or error.pos > len(self.buffer) - 16
                if cut_by_buffer and self._read_more():
                    continue
                self._advance(error.pos)
                raise self.error(error.msg.removesuffix(" at")) from None
            except RecursionError:
                raise self.error("nested too deeply") from None
            line = self.line
            self._advance(end)
            return line, value

    def error(self, cause: str) -> InputError:
        return InputError(f"{place(self.path, self.line)}: not valid JSON ({cause}). {_ROW_REMEDY}.")

    def _advance(self, position: int) -> bool:
        self.line += self.buffer.count("\n", self.position, position)
        self.position = position
        return True

    def _read_more(self) -> bool:
        pending = len(self.buffer) - self.position
        if pending > table.MAX_DOCUMENT_CHARACTERS:
            raise table.too_long(place(self.path, self.line))
        more = self.text.read(max(CHUNK_SIZE, pending))  # doubling keeps a long value linear in time
        if more:
            self.buffer, self.position = self.buffer[self.position :] + more, 0
        return bool(more)


def _document_values(path: Path, encoding: str) -> _Values:
    with open_text(path, encoding) as text:
        scanner = _Scanner(path, text)
        while scanner.peek():
            wrapped = scanner.take(_WRAPPER)
            if not scanner.take("["):
                yield scanner.value()
                continue
            while not scanner.take("]"):
                yield scanner.value()
                if not scanner.take(",") and scanner.peek() != "]":
                    raise scanner.error("expected a comma or ]")
            if wrapped:
                _finish_wrapper(scanner)


def _finish_wrapper(scanner: _Scanner) -> None:
    while scanner.take(","):
        scanner.value()
        if not scanner.take(":"):
            raise scanner.error("expected a colon")
        line, value = scanner.value()
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            raise InputError(f"{place(scanner.path, line)}: a second list of rows. Keep one list per file.")
    if not scanner.take("}"):
        raise scanner.error("expected a comma or }")


def _as_table(path: str | Path, values: _Values) -> Table:
    head = list(islice(values, _OBJECTS_SEARCHED))
    if not head:
        raise table.no_rows(path)
    keys = (key for _, value in head if isinstance(value, dict) for key in value)
    columns = list(dict.fromkeys(keys))
    if not columns:
        line, value = head[0]
        cause = value.cause if isinstance(value, Problem) else "expected an object with keys"
        raise InputError(f"{file_name(path)}, line {line}: {cause}. {_ROW_REMEDY}.")
    return Table(columns, _rows(path, chain(head, values), columns), head[0][0])


def _rows(path: str | Path, values: Iterable[tuple[int, object]], columns: list[str]) -> Iterator[Row]:
    seen = set(columns)
    for line, value in values:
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
            yield line, value if isinstance(value, Problem) else Problem("not a JSON object", _ROW_REMEDY)
