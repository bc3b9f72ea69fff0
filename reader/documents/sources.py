"""Which files are documents, and the documents that one file holds."""

from collections.abc import Iterator
from pathlib import Path

from reader.documents.formats import PARSERS, TEXT_SUFFIXES
from reader.documents.mail import mbox_messages
from reader.documents.options import DocumentOptions
from reader.documents.pool import Source, outcome_of
from reader.tables.source import suffix_of
from tokenization.errors import InputError

MAILBOX = ".mbox"
# Kinds of document that have no reader. Some would pass for plain text, with their markup as its words.
UNREAD_SUFFIXES = (
    *(".doc", ".rtf", ".odt", ".pages", ".xls", ".xlsx", ".ods", ".ppt", ".pptx", ".odp", ".epub", ".ps", ".zip"),
    *(".bmp", ".gif", ".heic", ".svg", ".webp"),
)


def document_suffixes() -> list[str]:
    return [*TEXT_SUFFIXES, *PARSERS, MAILBOX]


def suffix_listing() -> str:
    return ", ".join(sorted(set(filter(None, document_suffixes()))))


def sources_in(path: Path, options: DocumentOptions) -> Iterator[tuple[str, Source]]:
    """Each document, and what its id adds to the file's name: `#1` for the first message of a mailbox."""
    if suffix_of(path) != MAILBOX:
        yield "", path
        return
    try:
        for number, message in enumerate(mbox_messages(path, options), 1):
            yield f"#{number}", outcome_of(message, f"{path}#{number}")
    except InputError as error:
        yield "", outcome_of(error, str(path))
