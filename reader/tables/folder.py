"""Documents that are whole files: one, a folder of them, or a folder with one subfolder per class."""

import logging
from collections.abc import Iterator
from itertools import chain, zip_longest
from pathlib import Path

from reader.documents.formats import PARSERS, TEXT_SUFFIXES, document_text
from reader.documents.options import DocumentOptions
from reader.tables.encoding import check_encoding_name
from reader.tables.source import suffix_of
from reader.tables.table import FileNumber, MissingExtra, Problem, Row, Table, listing
from tokenization.errors import InputError

logger = logging.getLogger(__name__)


def read_folder(folder: Path, encoding: str | None, errors: str = "strict") -> Table:
    if encoding:
        check_encoding_name(encoding)
    entries = _visible_entries(folder)
    classes = [_visible_entries(entry) for entry in entries if entry.is_dir()]
    labelled = any(map(_is_document, chain.from_iterable(classes)))
    groups = classes if labelled else [entries]
    # Classes take turns, so that the first N documents are not all of one class.
    turns = zip_longest(*(filter(_is_document, group) for group in groups))
    files = [file for turn in turns for file in turn if file]
    if not files:
        raise InputError(
            f"{folder}: this folder holds no text files, PDFs or Word files. Give a file, or a folder with one "
            "subfolder of .txt, .md, .pdf or .docx files per class."
        )
    found = {*chain.from_iterable(groups), *(entry for entry in entries if not entry.is_dir())}
    if unread := sorted(entry.relative_to(folder).as_posix() for entry in found.difference(files)):
        kind = "text, PDF and docx files" + " in a class's folder" * labelled
        logger.warning("%s: only %s are read, not %s.", folder, kind, listing(unread, most=5))
    columns = ["id", "text", "label"] if labelled else ["id", "text"]
    return Table(columns, _rows(folder, files, encoding, errors), FileNumber.of(1, folder))


def read_document(path: Path, encoding: str | None, errors: str) -> Table:
    return Table(["id", "text"], _rows(path.parent, [path], encoding, errors), FileNumber.of(1, path))


def _visible_entries(folder: Path) -> list[Path]:
    """Word keeps a file named ~$... beside one that is open."""
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "~$")))


def _is_document(path: Path) -> bool:
    return suffix_of(path) in (*TEXT_SUFFIXES, *PARSERS) and path.is_file()


def _rows(folder: Path, files: list[Path], requested: str | None, errors: str) -> Iterator[Row]:
    guessed: set[str] = set()
    for number, file in enumerate(files, 1):
        name, line = file.relative_to(folder), FileNumber.of(number, file)
        try:
            text = document_text(file, DocumentOptions(requested, errors), guessed)
        except MissingExtra:
            raise
        except InputError as error:
            yield line, Problem.of(error, str(file))
        else:
            yield line, [name.as_posix(), text, *name.parts[:-1]]
