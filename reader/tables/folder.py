"""Documents that are whole files: one, a folder of them, or a folder with one subfolder per class."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from reader.documents.options import DEFAULTS, DocumentOptions
from reader.documents.pool import Source, read_files
from reader.documents.sources import document_suffixes, sources_in, suffix_listing
from reader.tables.encoding import check_encoding_name
from reader.tables.source import suffix_of
from reader.tables.table import FileNumber, Problem, Row, Table, listing
from reader.tables.walk import Entry, walk
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

_SPLIT_NAMES = {"train", "training", "dev", "val", "valid", "validation", "test", "testing"}


def read_folder(
    folder: Path,
    encoding: str | None,
    errors: str = "strict",
    documents: DocumentOptions = DEFAULTS,
    labelled: bool | None = None,
) -> Table:
    """A file's label is the first folder of its path. Unless `labelled` says, the layout shows if there are classes."""
    if encoding:
        check_encoding_name(encoding)
    loose, classes, unread = _contents(folder)
    if not (loose or classes):
        raise InputError(
            f"{folder}: this folder holds no text files or other documents. Give a file, or a folder with files of "
            f"these kinds: {suffix_listing()}."
        )
    if labelled is None:  # a few files may lie beside the classes, but an inbox may also have a subfolder
        labelled = not loose or (len(classes) > 1 and sum(map(len, classes.values())) > len(loose))
    if labelled := labelled and bool(classes):
        _refuse_splits_as_classes(folder, classes)
    if unread:
        logger.warning("%s: %s cannot be read. The kinds that can are %s.", folder, _some(unread), suffix_listing())
    if labelled and loose:
        logger.warning("%s: only files in a class's folder are read, not %s.", folder, _some(loose))
    # Classes take turns, so that the first N documents are not all of one class.
    entries = ([] if labelled else loose) + [one for turn in zip_longest(*classes.values()) for one in turn if one]
    rows = _rows(folder, entries, replace(documents, encoding=encoding, encoding_errors=errors), labelled, str(folder))
    return Table(["id", "text", "label"] if labelled else ["id", "text"], rows, FileNumber.of(1, folder))


def read_document(path: Path, encoding: str | None, errors: str, documents: DocumentOptions = DEFAULTS) -> Table:
    options = replace(documents, encoding=encoding, encoding_errors=errors)
    rows = _rows(path.parent, [Entry(path.name, "file")], options, False, str(path))
    return Table(["id", "text"], rows, FileNumber.of(1, path))


def _contents(folder: Path) -> tuple[list[Entry], dict[str, list[Entry]], list[Entry]]:
    """The documents in the folder itself, those under each of its subfolders, and the other files."""
    loose, unread, repeats = [], [], []
    classes: dict[str, list[Entry]] = {}
    suffixes = document_suffixes()
    for entry in sorted(walk(folder), key=lambda entry: entry.name.replace("/", "\0")):
        if entry.kind == "repeat":
            repeats.append(entry)
        elif entry.kind == "other" or (entry.kind == "file" and suffix_of(Path(entry.name)) not in suffixes):
            unread.append(entry)
        elif "/" in entry.name or entry.kind == "closed":
            classes.setdefault(entry.name.partition("/")[0], []).append(entry)
        else:
            loose.append(entry)
    if repeats:
        logger.warning("%s: links that lead back to its folders are not followed: %s.", folder, _some(repeats))
    return loose, classes, unread


def _some(entries: Sequence[Entry]) -> str:
    return listing([entry.name for entry in entries], most=5)


def _refuse_splits_as_classes(folder: Path, classes: dict[str, list[Entry]]) -> None:
    splits = [name for name, own in classes.items() if name.lower() in _SPLIT_NAMES and _are_nested(own)]
    if len(splits) == len(classes):
        raise InputError(
            f"{folder}: its subfolders {listing(splits)} look like sets of data, and would be taken as the classes. "
            f"Give one of them, such as {folder / splits[-1]}."
        )


def _are_nested(entries: Sequence[Entry]) -> bool:
    return 2 * sum(entry.name.count("/") > 1 for entry in entries) > len(entries)


def _rows(folder: Path, entries: list[Entry], options: DocumentOptions, labelled: bool, where: str) -> Iterator[Row]:
    for number, (name, text) in enumerate(read_files(_sources(folder, entries, options), options, where), 1):
        cells = text if isinstance(text, Problem) else [name, text, *name.split("/")[:labelled]]
        yield FileNumber.of(number, folder / name), cells


def _sources(folder: Path, entries: list[Entry], options: DocumentOptions) -> Iterator[tuple[str, Source]]:
    for name, kind in entries:
        if kind == "closed":
            yield name, Problem("this folder cannot be listed", "Check its permissions")
        else:
            yield from ((name + part, source) for part, source in sources_in(folder / name, options))
