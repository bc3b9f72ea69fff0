"""A file's bytes and lines, whether or not it is compressed."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from reader.tables import table
from tokenization.errors import InputError

CHUNK_SIZE = 1 << 20


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb", buffering=CHUNK_SIZE) as file:
            compressed = file.read(2) == b"\x1f\x8b"
            file.seek(0)
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if compressed else file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged or cut short ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror or error}). Check the path and its permissions."
        ) from None


def read_at_most(path: Path, limit: int) -> bytes:
    """The whole file, which is refused if it has more bytes than the limit."""
    chunks: list[bytes] = []
    with open_bytes(path) as file:
        size = path.stat().st_size
        while size <= limit and (chunk := file.read(CHUNK_SIZE)):
            chunks.append(chunk)
            size = file.tell()
    if size > limit:
        raise too_large(str(path), limit)
    return b"".join(chunks)


def too_large(where: str, limit: int) -> InputError:
    return InputError(f"{where}: it is larger than the limit of {limit / 1e6:,.0f} MB. Save its text alone.")


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """Line ends are left as they are, because those inside a quoted cell belong to the text.

    `settle_encoding` has already refused or counted what does not decode.
    """
    with open_bytes(path) as file, io.TextIOWrapper(file, encoding, "replace", newline="") as text:
        yield text


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    with open_text(path, encoding) as text:
        yield from bounded_lines(text, path)


def bounded_lines(text: TextIO, path: str | Path) -> Iterator[str]:
    """Refuses an endless line before it fills the memory."""
    longest = table.MAX_DOCUMENT_CHARACTERS
    number = 0
    while line := text.readline(longest + 1):
        number += 1
        if len(line) > longest:
            raise table.too_long(table.place(path, number))
        # Files that were joined keep their byte-order marks.
        yield line.lstrip("\ufeff") if line[0] == "\ufeff" else line


def check_unpacked_size(path: Path, file: BinaryIO, always_allowed: int) -> None:
    """Refuses a zip of over ten times that many bytes, or of more than those if it shrank a hundredfold.

    The sizes in its directory can be trusted, as zipfile reads no further.
    """
    size, limit = 0, min(max(100 * path.stat().st_size, always_allowed), 10 * always_allowed)
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError):  # its parser reports damage
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
    if size > limit:
        raise InputError(
            f"{path}: it unpacks to {size / 1e6:,.0f} MB, and the limit for this file is {limit / 1e6:,.0f} MB. "
            "Split it, or save it as CSV or text."
        )


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
