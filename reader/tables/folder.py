"""A folder with one subfolder of text files per class, or with text files alone for prediction."""

import logging
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

from reader.tables import table
from reader.tables.encoding import check_encoding_name, settle_encoding
from reader.tables.source import open_text, suffix_of
from reader.tables.table import Problem, Row, Table, listing
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

_TEXT_SUFFIXES = (".txt", ".text", ".md", "")


def read_folder(folder: Path, encoding: str | None) -> Table:
    if encoding:
        check_encoding_name(encoding)
    entries = _visible_entries(folder)
    classes = [_visible_entries(entry) for entry in entries if entry.is_dir()]
    labelled = any(map(_is_text_file, chain.from_iterable(classes)))
    groups = classes if labelled else [entries]
    # Classes take turns, so that the first N documents are not all of one class.
    turns = zip_longest(*(filter(_is_text_file, group) for group in groups))
    files = [file for turn in turns for file in turn if file]
    if not files:
        raise InputError(
            f"{folder}: this folder holds no text files. Give a file, or a folder with one subfolder of "
            ".txt files per class."
        )
    found = {*chain.from_iterable(groups), *(entry for entry in entries if not entry.is_dir())}
    if unread := sorted(entry.relative_to(folder).as_posix() for entry in found.difference(files)):
        kind = "text files in a class's folder" if labelled else "text files"
        logger.warning("%s: only %s are read, not %s.", folder, kind, listing(unread, most=5))
    return Table(["id", "text", "label"] if labelled else ["id", "text"], _rows(folder, files, encoding))


def _visible_entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX")))


def _is_text_file(path: Path) -> bool:
    return suffix_of(path) in _TEXT_SUFFIXES and path.is_file()


def _rows(folder: Path, files: list[Path], requested: str | None) -> Iterator[Row]:
    guessed: set[str] = set()
    for number, file in enumerate(files, 1):
        name = file.relative_to(folder)
        encoding = settle_encoding(file, requested)
        if encoding.doubt and encoding.name not in guessed:
            guessed.add(encoding.name)
            logger.warning("%s Other files like it are not listed.", encoding.doubt)
        with open_text(file, encoding.name) as stream:
            text = stream.read(table.MAX_DOCUMENT_CHARACTERS + 1)
        if len(text) > table.MAX_DOCUMENT_CHARACTERS:
            raise table.too_long(str(file))
        if text.strip():
            yield number, [name.as_posix(), text, *name.parts[:-1]]
        else:
            yield number, Problem(f"{name} is empty", "Remove the file")
