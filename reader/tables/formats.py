"""Chooses a file's reader. Its content counts for more than its name."""

import logging
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from reader.tables.delimited import read_delimited
from reader.tables.encoding import settle_encoding
from reader.tables.excel import open_workbook
from reader.tables.folder import read_folder
from reader.tables.json_rows import read_json, read_standard_input
from reader.tables.parquet import open_parquet
from reader.tables.source import open_bytes, open_text, suffix_of
from reader.tables.table import STANDARD_INPUT, HeaderScore, Table
from tokenization.errors import InputError, suggest

logger = logging.getLogger(__name__)

_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected Office file. Save it as xlsx or CSV",
    b"%PDF-": "a PDF. Extract its text first",
    b"\xfd7zXZ": "an xz archive. Unpack it first",
    b"BZh9": "a bzip2 archive. Unpack it first",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive. Unpack it first",
    b"7z\xbc\xaf": "a 7z archive. Unpack it first",
    b"Rar!\x1a": "a RAR archive. Unpack it first",
}
_JSON_START = re.compile(r'[\s\ufeff]*(\[\s*)?\{\s*"')


@contextmanager
def open_table(path: str | Path, score: HeaderScore, encoding: str | None = None) -> Iterator[Table]:
    """The columns and rows of a file or folder in any format; "-" is JSON Lines on standard input."""
    if str(path) == STANDARD_INPUT:
        yield read_standard_input(encoding)
        return
    try:
        opened = _open(Path(path), score, encoding)
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot be read ({error.strerror}). Check the path and permissions."
        ) from None
    with opened as table:
        yield table


def _open(path: Path, score: HeaderScore, requested: str | None) -> AbstractContextManager[Table]:
    if path.is_dir():
        return nullcontext(read_folder(path, requested))
    _require_file(path)
    with open_bytes(path) as file:
        magic = file.read(512)
    if magic.startswith(b"PK\x03\x04") and suffix_of(path) != ".zip":
        return open_workbook(path, score)
    if magic.startswith(b"PAR1"):
        return open_parquet(path)
    if magic.startswith(b"PK\x03\x04") or (magic[257:263] in (b"ustar\0", b"ustar ") and 0 in magic):
        raise InputError(f"{path}: this is an archive. Unpack it first.")
    for start, description in _UNSUPPORTED.items():
        if magic.startswith(start):
            raise InputError(f"{path}: this is {description}.")
    encoding = settle_encoding(path, requested)
    if encoding.doubt:
        logger.warning("%s", encoding.doubt)
    with open_text(path, encoding.name) as text:
        is_json = suffix_of(path) in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text.read(4096))
    return nullcontext(read_json(path, encoding.name) if is_json else read_delimited(path, encoding.name, score))


def _require_file(path: Path) -> None:
    if not path.exists():
        neighbours = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"{path}: no such file or folder. Check the path.{suggest(path.name, neighbours)}")
    if not path.is_file():
        raise InputError(
            f"{path}: a pipe or device cannot be read twice, which finding its format needs. "
            "Save it to a file, or give - and send JSON Lines to standard input."
        )
