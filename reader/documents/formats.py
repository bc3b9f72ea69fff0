"""Chooses the reader of a document's file."""

import logging
from collections.abc import Callable
from pathlib import Path

from reader.documents.html import read_html
from reader.documents.mail import read_eml
from reader.documents.options import DocumentOptions
from reader.documents.outlook import read_msg
from reader.documents.pdf import read_pdf
from reader.documents.pictures import PICTURE_SUFFIXES, is_picture, read_picture
from reader.documents.word import read_word
from reader.tables import table
from reader.tables.encoding import settle_encoding
from reader.tables.source import open_bytes, open_text, suffix_of
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

TEXT_SUFFIXES = (".txt", ".text", ".md", "")
PARSERS: dict[str, Callable[[Path, DocumentOptions], str]] = {".pdf": read_pdf, ".docx": read_word}
PARSERS |= {".eml": read_eml, ".msg": read_msg, ".html": read_html, ".htm": read_html}
PARSERS |= dict.fromkeys(PICTURE_SUFFIXES, read_picture)


def document_text(path: Path, options: DocumentOptions, guessed: set[str] | None = None) -> str:
    """`guessed` collects the encodings whose doubts have been logged, so that a folder logs each once."""
    if is_picture(path):
        return read_picture(path, options)
    if parse := read_pdf if is_pdf(path) else PARSERS.get(suffix_of(path)):
        return parse(path, options)
    return _plain_text(path, options.encoding, options.encoding_errors, set() if guessed is None else guessed)


def is_pdf(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(5) == b"%PDF-"


def _plain_text(file: Path, requested: str | None, errors: str, guessed: set[str]) -> str:
    encoding = settle_encoding(file, requested, errors)
    if encoding.doubt and encoding.name not in guessed:
        guessed.add(encoding.name)
        logger.warning("%s Other files like it are not listed.", encoding.doubt)
    if encoding.replaced:
        logger.warning("%s", encoding.replaced)
    with open_text(file, encoding.name) as stream:
        text = stream.read(table.MAX_DOCUMENT_CHARACTERS + 1)
    if len(text) > table.MAX_DOCUMENT_CHARACTERS:
        raise table.too_long(str(file))
    if not text or text.isspace():
        raise InputError(f"{file}: the file is empty. Remove it.")
    return text
