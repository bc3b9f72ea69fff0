"""Streams the values of JSON Lines or of a JSON list, each with its line."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from reader.tables import table
from reader.tables.source import CHUNK_SIZE, open_text
from reader.tables.table import Problem, excerpt, place
from tokenization.errors import InputError

Values = Iterator[tuple[int, object]]
ROW_REMEDY = 'Write each row as one object, such as {"text": "...", "label": "..."}'
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
# The opening of {"data": [{...}, ...]}, perhaps with plain values such as a version before the list.
WRAPPER = re.compile(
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


def line_values(lines: Iterable[str]) -> Values:
    for number, line in enumerate(lines, 1):
        if line := line.strip():
            try:
                yield number, _DECODER.decode(line.removesuffix(","))
            except json.JSONDecodeError as error:
                yield number, Problem(f"not valid JSON ({error.msg}: column {error.colno})", ROW_REMEDY)
            except RecursionError:
                yield number, Problem("the JSON is nested too deeply", ROW_REMEDY)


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
        return InputError(f"{place(self.path, self.line)}: not valid JSON ({cause}). {ROW_REMEDY}.")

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


def document_values(path: Path, encoding: str) -> Values:
    with open_text(path, encoding) as text:
        scanner = _Scanner(path, text)
        while scanner.peek():
            wrapped = scanner.take(WRAPPER)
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
