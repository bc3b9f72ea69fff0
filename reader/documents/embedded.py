"""Reads a file that lies inside another, such as an attachment or a picture in a Word document."""

import io
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from reader.documents.options import DocumentOptions
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

MAX_EMBEDDED_BYTES = 100_000_000
SMALL_PICTURE_PIXELS = 300_000  # logos and banners have fewer, and a screenshot of 640 x 480 has more


def suffix_in(name: str) -> str:
    return PurePosixPath(name.strip().lower()).suffix


def has_parser(suffix: str) -> bool:
    from reader.documents.formats import PARSERS  # that module imports the readers that import this one

    return suffix in PARSERS


def embedded_text(data: bytes, suffix: str, where: str, options: DocumentOptions) -> str:
    """`suffix` chooses the reader. Errors and warnings name `where`, and not the temporary file."""
    from reader.documents.formats import document_text

    if not (suffix == ".txt" or has_parser(suffix)) or data.startswith(b"\x1f\x8b"):  # gzip would evade the limit
        raise InputError(f"{where}: this kind of file is not supported. If it matters, save it as PDF or text.")
    if len(data) > MAX_EMBEDDED_BYTES:
        raise InputError(
            f"{where}: it is larger than the limit of {MAX_EMBEDDED_BYTES / 1e6:,.0f} MB. Save it as a file of its own."
        )
    with tempfile.TemporaryDirectory(prefix="ernie-") as folder:
        path = Path(folder, "embedded" + suffix)
        path.write_bytes(data)
        try:
            with _logged_as(str(path), where):
                return document_text(path, replace(options, depth=options.depth + 1))
        except InputError as error:
            error.args = (str(error).replace(str(path), where),)
            raise


def warn_unread(where: str, error: InputError) -> None:
    logger.warning("%s is not read: %s", where, str(error).removeprefix(where).lstrip(":, "))


def is_small_picture(data: bytes) -> bool:
    """Only the picture's header is read."""
    try:
        from PIL import Image

        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP")) as picture:
            return picture.width * picture.height <= SMALL_PICTURE_PIXELS
    except Exception:  # Pillow is missing, or raises whatever its decoders do
        return False


@contextmanager
def _logged_as(path: str, where: str) -> Iterator[None]:
    def rename(record: logging.LogRecord) -> bool:
        if path in (message := record.getMessage()):
            record.msg, record.args = message.replace(path, where), ()
        return True

    names = [name for name in list(logging.root.manager.loggerDict) if name.startswith("reader.documents.")]
    loggers = list(map(logging.getLogger, names))
    for one in loggers:
        one.filters.insert(0, rename)  # first, as `where` may hold the path of an outer temporary file
    try:
        yield
    finally:
        for one in loggers:
            one.removeFilter(rename)
