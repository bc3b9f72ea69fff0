"""Works out whether a column of a sheet holds the names of its documents' files, and which."""

import logging
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from reader.documents.sources import UNREAD_SUFFIXES, document_suffixes
from reader.file_finder import FileFinder
from reader.frames import folder_of
from reader.listed_files import name_in, split_message, with_documents
from reader.options import ReadOptions
from reader.tables import Table, place
from reader.tables.cells import BadCell
from reader.tables.columns import PLAIN_TEXT_NAMES, column_index, column_key, is_usual, likely_text, second_of_pair
from reader.tables.header import ROWS_SEARCHED
from reader.tables.source import suffix_of
from reader.tables.table import FileNumber, excerpt, listing
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

MIN_NAME_SHARE = 0.8  # of a column's cells must look like names, unless most of them are files that exist
MAX_NAME_LENGTH = 1024
LONG_ROW = 1 << 16  # characters; after such a first row, no more are held in order to look at them
_USUAL_NAMES = ("file", "filename", "filepath", "path", "文件", "文件名", "路径")  # these settle a choice


class DocumentRole(NamedTuple):
    """Where a task takes its document from."""

    role: str = "text"  # or "text_b", where the text is a question about the document
    names: Sequence[str] = ()  # columns that hold it, besides those with a usual name for a text
    guessed: bool = True  # whether a lone column of unknown name beside a label is taken to hold it


class _Sheet:
    """The first rows' cells, as names of files."""

    def __init__(self, columns: list[str], head: Sequence[Sequence[object]], finder: FileFinder) -> None:
        self.columns, self.head, self.finder = columns, head, finder
        self._suffixes = {*document_suffixes(), *UNREAD_SUFFIXES} - {""}

    def names(self, index: int) -> list[str]:
        """Of the cells that are filled."""
        found = []
        for cells in self.head:
            try:
                found.append(name_in(cells[index]))
            except BadCell:
                found.append("\n")  # filled, but no name
        return list(filter(None, found))

    def looks_like_names(self, index: int) -> bool:
        names = self.names(index)
        return bool(names) and sum(map(self._looks_like_name, names)) >= MIN_NAME_SHARE * len(names)

    def names_files(self, index: int) -> bool:
        """Whether its cells look like names, and some of those files exist."""
        return self.looks_like_names(index) and any(self.files(index))

    def files(self, index: int) -> list[list[Path]]:
        return [self.finder.matches(split_message(name)[0]) for name in self.names(index)]

    def mostly_exists(self, index: int) -> bool:
        """Files need no ending."""
        names = self.names(index)
        short = (name for name in names if len(name) <= MAX_NAME_LENGTH)
        return 2 * sum(os.path.isfile(self.finder.root / name) for name in short) > len(names)  # noqa: PTH113

    def is_mostly_empty(self, index: int) -> bool:
        return 2 * len(self.names(index)) < len(self.head)

    def _looks_like_name(self, name: str) -> bool:
        if len(name) > MAX_NAME_LENGTH or "\n" in name:
            return False
        return suffix_of(Path(split_message(name)[0])) in self._suffixes


def with_file_column(
    path: str | Path,
    table: Table,
    requested: dict[str, str],
    options: ReadOptions,
    document: DocumentRole,
    read: bool = True,
) -> tuple[Table, dict[str, str]]:
    """If a column names the documents' files, adds a column of their texts and requests that one.

    Without `read`, no file is opened, and the new column is empty.
    """
    if isinstance(table.header_line, FileNumber):  # the documents are files already
        return table, requested
    where, finder = place(path, table.header_line), FileFinder(_root(path, options))
    head, table = table.peek(1)
    if not head or sum(len(cell) for cell in head[0] if isinstance(cell, str)) < LONG_ROW:
        head, table = table.peek(ROWS_SEARCHED)
    sheet = _Sheet(table.columns, head, finder)
    others = (requested.get("label"), *options.other_columns, *options.features)
    taken = {column_key(name) for name in others if name}
    naming = [at for at, name in enumerate(table.columns) if column_key(name) not in taken and sheet.names_files(at)]
    text = _text_column(table.columns, requested, document)
    index = _choose(where, sheet, naming, text, options, document.role)
    if index is None:
        if options.file_root:
            logger.warning("%s: --file_root has no effect, as no column of file names is read.", where)
        return replace(table, about_files=frozenset(naming)), requested
    if not options.file_column:
        logger.info("%s: the documents are the files that column %s names.", where, excerpt(table.columns[index]))
    plain = (at for at, name in enumerate(table.columns) if column_key(name) in PLAIN_TEXT_NAMES)
    table = replace(table, about_files=frozenset([index, *naming, *plain]))
    name = f"{table.columns[index]} (contents)"
    requested = requested | {document.role: name}
    if "text_b" not in requested and (second := second_of_pair(table.columns, index)) is not None:
        requested["text_b"] = table.columns[second]
    if column_key(requested.get("text_b", "\0")) in (column_key(table.columns[at]) for at in naming):
        raise InputError(f"{where}: the second texts are names of files too. Put those texts in the sheet.")
    has_id = "id" in requested or any(is_usual("id", column) for column in table.columns)
    if document.role == "text" and not has_id:  # several questions may be about one file
        requested["id"] = table.columns[index]
    if not read:
        return table.with_column(name, lambda cells: None), requested
    return with_documents(path, table, index, name, finder, options.documents), requested


def _root(path: str | Path, options: ReadOptions) -> Path:
    if not options.file_root:
        return folder_of(path)
    if not os.path.isdir(options.file_root):  # noqa: PTH112 (Path.is_dir can raise)
        raise InputError(f"--file_root {options.file_root}: no such folder. Check the path.")
    return Path(options.file_root)


def _text_column(columns: list[str], requested: dict[str, str], document: DocumentRole) -> int | None:
    """The one that would be read as the document, if no column named files."""
    keys = list(map(column_key, columns))
    own = (keys.index(key) for key in map(column_key, document.names) if key in keys)
    if document.role in requested:
        return next((at for at, key in enumerate(keys) if key == column_key(requested[document.role])), None)
    if document.role == "text" and (text := likely_text(columns, requested, document.guessed)) is not None:
        return text
    return next(own, next((at for at, name in enumerate(columns) if is_usual("text", name)), None))


def _choose(
    where: str, sheet: _Sheet, naming: list[int], text: int | None, options: ReadOptions, role: str
) -> int | None:
    """`naming` lists the columns that name files which exist. A column of real texts wins over them."""
    flag, keys = f"{role}_column", list(map(column_key, sheet.columns))
    if options.file_column:
        if getattr(options, flag):
            raise InputError(f"--file_column and --{flag} both say where the document is. Give only one of them.")
        return column_index(where, sheet.columns, "file_column", options.file_column)
    trained = options.preferred.get("file_column")
    if trained and column_key(trained) in keys and not getattr(options, flag):
        index = keys.index(column_key(trained))
        if index in naming or sheet.mostly_exists(index) or (text is None and sheet.looks_like_names(index)):
            return index
        if text != index and sheet.looks_like_names(index):
            logger.warning("%s: the files in column %s were not found. Check --file_root.", where, excerpt(trained))
    if text is not None and (getattr(options, flag) or keys[text] == column_key(options.preferred.get(flag, "\0"))):
        if sheet.looks_like_names(text):
            _warn_of_names_as_texts(where, sheet.columns[text])
        return None
    if getattr(options, flag):  # the column is missing, which is reported later
        return None
    if text is not None and (text in naming or sheet.mostly_exists(text)):
        return text
    if naming and (text is None or sheet.is_mostly_empty(text)):
        return _one_of(where, sheet, naming)
    if naming and text is not None and keys[text] not in PLAIN_TEXT_NAMES:
        logger.warning(
            "%s: the text is read from column %s. To read the files that column %s names, give --file_column %s.",
            where, excerpt(sheet.columns[text]), excerpt(name := sheet.columns[naming[0]]), shlex.quote(name),
        )  # fmt: skip
    for index in range(len(keys)) if text is None else [text]:
        if sheet.looks_like_names(index):
            _refuse_missing_files(where, sheet, index, flag)
    return None


def _one_of(where: str, sheet: _Sheet, naming: list[int]) -> int:
    best = [index for index in naming if column_key(sheet.columns[index]) in _USUAL_NAMES] or naming
    if any(sheet.files(index) != sheet.files(best[0]) for index in best[1:]):
        names = listing([sheet.columns[index] for index in best])
        raise InputError(f"{where}: the columns {names} all name files. Choose one with --file_column.")
    return best[0]


def _refuse_missing_files(where: str, sheet: _Sheet, index: int, flag: str) -> None:
    """Links, and a sentence or two that end in a file's name, may well be texts."""
    column, names = sheet.columns[index], sheet.names(index)
    if "://" in names[0] or (len(names) < 3 and " " in names[0]):
        _warn_of_names_as_texts(where, column)
        return
    nearest = sheet.finder.nearest(split_message(names[0])[0])
    raise InputError(
        f"{where}: column {excerpt(column)} holds names of files, such as {names[0]!r}, but none of the first "
        f"{len(names)} is in {sheet.finder.root.absolute()}{f' (the nearest match is {nearest!r})' * bool(nearest)}. "
        f"Give their folder with --file_root, or --{flag} {shlex.quote(column)} to read the names themselves as texts."
    )


def _warn_of_names_as_texts(where: str, column: str) -> None:
    logger.warning(
        "%s: column %s looks like names of files, and the names themselves are read as the texts. To read files on "
        "this machine, give --file_column %s.", where, excerpt(column), shlex.quote(column),
    )  # fmt: skip
