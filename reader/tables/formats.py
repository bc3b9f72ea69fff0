"""Chooses a file's reader. Its content counts for more than its name."""

import logging
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from reader.documents.formats import PARSERS, TEXT_SUFFIXES, is_pdf
from reader.documents.options import DEFAULTS, DocumentOptions
from reader.documents.pictures import is_picture
from reader.documents.sources import MAILBOX
from reader.documents.word import OLD_OFFICE_FILE
from reader.tables.delimited import is_prose, read_delimited
from reader.tables.encoding import announced_encoding
from reader.tables.excel import open_workbook
from reader.tables.fasttext import is_fasttext, read_fasttext
from reader.tables.folder import read_document, read_folder
from reader.tables.json_rows import read_json, read_standard_input
from reader.tables.label_studio import with_annotations
from reader.tables.parquet import open_parquet
from reader.tables.source import open_bytes, open_text, suffix_of
from reader.tables.table import STANDARD_INPUT, HeaderScore, Table
from tokenization.errors import InputError, suggest

logger = logging.getLogger(__name__)

_UNSUPPORTED = {
    OLD_OFFICE_FILE: "an old (.xls, .doc) or password-protected Office file. Save it as xlsx, CSV or docx",
    b"{\\rtf": "an RTF document. Save it as docx or PDF",
    b"\xfd7zXZ": "an xz archive. Unpack it first",
    b"BZh9": "a bzip2 archive. Unpack it first",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive. Unpack it first",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
    b"Rar!\x1a": "a RAR archive. Unpack it first",
}
_JSON_START = re.compile(r'[\s\ufeff]*(\[\s*)?\{\s*"')


@contextmanager
def open_table(
    path: str | Path,
    score: HeaderScore,
    encoding: str | None = None,
    errors: str = "strict",
    header: bool = True,
    prose: bool = False,
    documents: DocumentOptions = DEFAULTS,
    labelled: bool | None = None,
) -> Iterator[Table]:
    """The columns and rows of a file or folder in any format; "-" is JSON Lines on standard input.

    With `prose`, a text file that is no table is one document. `labelled` says whether a folder's subfolders are
    classes, if that is known.
    """
    if str(path) == STANDARD_INPUT:
        yield with_annotations(read_standard_input(encoding, errors))
        return
    try:
        opened = (
            read_folder(Path(path), encoding, errors, documents, labelled)
            if Path(path).is_dir()
            else _open_file(Path(path), score, encoding, errors, header, prose, documents)
        )
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror}). Check the path and permissions."
        ) from None
    with nullcontext(opened) if isinstance(opened, Table) else opened as table:
        yield with_annotations(table)


def _open_file(
    path: Path,
    score: HeaderScore,
    requested: str | None,
    errors: str,
    header: bool,
    prose: bool,
    documents: DocumentOptions,
) -> Table | AbstractContextManager[Table]:
    _require_file(path)
    if suffix_of(path) in (*PARSERS, MAILBOX) or is_pdf(path) or is_picture(path):
        return read_document(path, requested, errors, documents)
    with open_bytes(path) as file:
        magic = file.read(512)
    if magic.startswith(b"PK\x03\x04") and suffix_of(path) != ".zip":
        return open_workbook(path, score, header)
    if magic.startswith(b"PAR1"):
        return open_parquet(path)
    if magic.startswith(b"PK\x03\x04") or (magic[257:263] in (b"ustar\0", b"ustar ") and 0 in magic):
        raise InputError(f"{path}: this is an archive. Unpack it first.")
    for start, description in _UNSUPPORTED.items():
        if magic.startswith(start):
            raise InputError(f"{path}: this is {description}.")
    encoding = announced_encoding(path, requested, errors)
    with open_text(path, encoding) as text:
        head = text.read(4096)
    if suffix_of(path) in (".json", ".jsonl", ".ndjson") or _JSON_START.match(head):
        return read_json(path, encoding)
    if is_fasttext(path, encoding, score):
        return read_fasttext(path, encoding)
    if prose and header and suffix_of(path) in TEXT_SUFFIXES and is_prose(path, encoding, score):
        logger.warning(
            "%s has no header, and is read as one document. For one on each line, pass --header false.", path
        )
        return read_document(path, encoding, errors, documents)
    return read_delimited(path, encoding, score, header)


def _require_file(path: Path) -> None:
    if not path.exists():
        neighbours = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{path}: no such file or folder. Check the path.{suggest(path.name, neighbours)}")
    if not path.is_file():
        raise InputError(
            f"{path}: a pipe or device cannot be read twice, which finding its format needs. "
            "Save it to a file, or give - and send JSON Lines to standard input."
        )
