"""The text of a Word document, with its tracked changes accepted."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from reader.documents.options import DEFAULTS, DocumentOptions
from reader.tables.source import check_unpacked_size, open_bytes
from reader.tables.table import missing_extra
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

ALLOWED_BYTES = 50_000_000  # less than a workbook's, as the XML is held whole
OLD_OFFICE_FILE = b"\xd0\xcf\x11\xe0"  # how an encrypted docx starts too
_AFTER_THE_BODY = ("footnotes", "endnotes", "header", "footer")
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOT_SHOWN = ("pPr", "del", "moveFrom", "Fallback")  # tab stops, tracked changes, and a text box's second copy


def read_word(path: Path, options: DocumentOptions = DEFAULTS) -> str:
    """A line for each paragraph, those in tables and text boxes included. Notes, headers and footers come last."""
    try:
        import docx
        from docx.oxml import parse_xml
    except ImportError:
        raise missing_extra(path, "python-docx", "documents") from None
    with open_bytes(path) as file:
        if file.read(4) == OLD_OFFICE_FILE:
            raise InputError(f"{path}: the file is encrypted, or an old .doc. Save it as docx, without a password.")
        check_unpacked_size(path, file, ALLOWED_BYTES)
        try:
            document = docx.Document(file)
            related = [(link.reltype.rpartition("/")[2], link) for link in document.part.rels.values()]
            others = [link.target_part.blob for wanted in _AFTER_THE_BODY for kind, link in related if kind == wanted]
            parts = ["".join(_texts(root)).strip("\n") for root in (document.element, *map(parse_xml, others))]
        except Exception as error:  # python-docx passes on whatever zipfile, the XML parser or its own code raise
            raise InputError(f"{path}: not a Word file, or a damaged one ({error}). Save it again as docx.") from None
    if any(kind == "aFChunk" for kind, _ in related):
        logger.warning("%s: an embedded document is not read. Open the file in Word and save it again.", path)
    if not any(map(str.strip, parts)):
        raise InputError(f"{path}: the document has no text. If it holds scans, run OCR on them.")
    return "\n".join(filter(str.strip, parts))


def _texts(element: Any) -> Iterator[str]:
    """The library's own `paragraph.text` leaves out tracked insertions, content controls and text boxes."""
    name = str(element.tag).rpartition("}")[2]
    if name == "t":
        yield element.text or ""
    elif name in _CHARACTERS:
        yield _CHARACTERS[name]
    elif name not in _NOT_SHOWN:
        if name == "txbxContent":
            yield "\n"
        for child in element:
            yield from _texts(child)
        if name == "p":
            yield "\n"
