"""Reads the files that a column of a sheet names."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reader.documents.options import DocumentOptions
from reader.documents.pool import Source, read_files
from reader.documents.sources import MAILBOX, UNREAD_SUFFIXES, document_suffixes, sources_in
from reader.file_finder import FileFinder
from reader.tables.cells import BadCell, cell_text
from reader.tables.source import suffix_of
from reader.tables.table import ListedLine, Problem, Row, Table, excerpt, file_name

_MESSAGE = re.compile(r"(?i)(.+\.mbox(?:\.gz)?)(#\d+)")
_AROUND_NAMES = ' \t\r\n\xa0\u3000\u200b\u200e\u200f\u202a\u202c\ufeff"'  # Windows copies a path in quotation marks


class _Listed(NamedTuple):
    row: Row
    name: str | None = None  # None where the row fails before its file is read


def name_in(cell: object) -> str:
    return cell_text(cell).strip(_AROUND_NAMES)


def split_message(name: str) -> tuple[str, str]:
    """`box.mbox#2` is the second message in `box.mbox`. For any other name, the second part is empty."""
    found = _MESSAGE.fullmatch(name)
    return (found[1], found[2]) if found else (name, "")


def with_documents(
    path: str | Path, table: Table, index: int, column: str, finder: FileFinder, options: DocumentOptions
) -> Table:
    """With a last `column` that holds the text of the file named at `index`. A row without one is a bad row."""

    def rows() -> Iterator[Row]:
        sources = map(_Locator(index, table.columns[index], finder, options).source_of, table.rows)
        for ((line, cells), name), text in read_files(sources, options, file_name(path)):
            if isinstance(text, str):
                yield line, [*cells, text]
            else:
                yield line, text._replace(cause=f"the file {name!r} cannot be used ({text.cause})") if name else text

    return replace(table, columns=[*table.columns, column], rows=rows())


class _Locator:
    def __init__(self, index: int, column: str, finder: FileFinder, options: DocumentOptions) -> None:
        self._index, self._column, self._finder, self._options = index, column, finder, options
        self._mailboxes: dict[Path, dict[str, Source]] = {}  # rows may name their messages in any order
        self._unread = set(UNREAD_SUFFIXES).difference(document_suffixes())

    def source_of(self, row: Row) -> tuple[_Listed, Source]:
        line, cells = row
        if isinstance(cells, Problem):
            return _Listed(row), cells
        try:
            if not (name := name_in(cells[self._index])):
                raise BadCell("is empty", "Fill it in")
        except BadCell as bad:
            return _Listed(row), Problem(f"the file's name (column {excerpt(self._column)}) {bad.cause}", bad.remedy)
        file, message = split_message(name)
        if isinstance(path := self._finder.find(file), Problem):
            return _Listed(row), path
        return _Listed((ListedLine.of(line, Path(f"{path}{message}")), cells), name), self._source(path, message)

    def _source(self, path: Path, message: str) -> Source:
        if (suffix := suffix_of(path)) in self._unread:
            return Problem(f"{suffix} files are not read", "Save it as a PDF")
        if suffix != MAILBOX:
            return path
        if path not in self._mailboxes:
            self._mailboxes[path] = dict(sources_in(path, self._options))
        messages = self._mailboxes[path]
        lacking = Problem(f"it holds {len(messages):,} message(s)", f"Name one of them, as in {path.name}#1")
        return messages.get(message) or messages.get("") or lacking
