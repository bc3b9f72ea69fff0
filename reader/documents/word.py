"""The text of a Word document, with its tracked changes accepted."""

import logging
from pathlib import Path

from reader.documents.embedded import embedded_text, suffix_in, warn_unread
from reader.documents.options import DEFAULTS, DocumentOptions
from reader.documents.pages import recognized_pages, with_recognized_pages
from reader.documents.pictures import PICTURE_SUFFIXES
from reader.documents.word_numbering import Numbering
from reader.documents.word_package import Package, name_of
from reader.documents.word_styles import Styles
from reader.documents.word_text import PartText
from reader.tables.source import check_unpacked_size, open_bytes
from reader.tables.table import MissingExtra, listing
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

ALLOWED_BYTES = 50_000_000  # less than a workbook's, as the XML is held whole
MAX_PICTURES = 1_000  # that are recognized in one document
MIN_OWN_CHARACTERS = 100  # a body with fewer is at most a heading or a caption for its pictures
OLD_OFFICE_FILE = b"\xd0\xcf\x11\xe0"  # how an encrypted docx starts too
_AFTER_THE_BODY = ("footnotes", "endnotes", "header", "footer")


def read_word(path: Path, options: DocumentOptions = DEFAULTS) -> str:
    """A line for each paragraph, those in tables and text boxes included. Notes, headers and footers come last."""
    with open_bytes(path) as file:
        if file.read(4) == OLD_OFFICE_FILE:
            raise InputError(f"{path}: the file is encrypted, or an old .doc. Save it as docx, without a password.")
        check_unpacked_size(path, file, ALLOWED_BYTES)
        try:
            package = Package(path, file)
            body, *others = _parts(package)
            pictures = _pictures_to_read(package, body, options)
        except InputError:
            raise
        except Exception as error:  # whatever zipfile, its decompressors or the XML parser raise
            raise InputError(f"{path}: not a Word file, or a damaged one ({error}). Save it again as docx.") from None
    for what in sorted(body.unread.union(*(part.unread for part in others))):
        logger.warning("%s: %s is not read. If it matters, save the document as PDF.", path, what)
    recognized = _recognized(pictures, path, options, required=not body.text.strip())
    texts = list(filter(str.strip, [body.text, *map(str.strip, recognized), *(part.text for part in others)]))
    if not texts:
        remedy = "Leave out --ocr false" if options.ocr == "false" else "Save it as PDF"
        raise InputError(f"{path}: the document has no text. {remedy if body.pictures else 'Remove it'}.")
    return with_recognized_pages("\n".join(texts), sum(map(recognized_pages, recognized)))


def _parts(package: Package) -> list[PartText]:
    """The body comes first."""
    mains = (link.target for link in package.links("").values() if link.kind == "officeDocument")
    main = next(mains, "word/document.xml")
    if main not in package or name_of(body := package.xml(main)) != "document":
        raise ValueError("it holds no document")
    links = dict.fromkeys(package.links(main).values())
    single = {link.kind: package.xml(link.target) for link in links if link.kind in ("styles", "numbering")}
    styles = Styles(single.get("styles"))
    numbering = Numbering(single.get("numbering"), styles)
    parts = [PartText(package, main, body, styles, numbering)]
    for name in (link.target for kind in _AFTER_THE_BODY for link in links if link.kind == kind):
        if (root := package.xml(name)) is not None:
            parts.append(PartText(package, name, root, styles, numbering))
    if unknown := sorted(numbering.unknown_formats):
        logger.warning("%s: list numbers in the format %s are read as digits.", package.path, listing(unknown))
    return parts


def _pictures_to_read(package: Package, body: PartText, options: DocumentOptions) -> list[tuple[str, bytes]]:
    """Each one's name and bytes. A document with text of its own keeps its pictures unread, unless OCR is forced."""
    is_bare = len("".join(body.text.split())) < MIN_OWN_CHARACTERS
    if options.ocr == "false" or not (is_bare or options.ocr == "true"):
        if unread := sum(is_bare or page_sized for page_sized in body.pictures.values()):
            logger.warning("%s: %d picture(s) are not read. If they hold text, pass --ocr true.", package.path, unread)
        return []
    if len(body.pictures) > MAX_PICTURES:
        raise InputError(f"{package.path}: it has more than the limit of {MAX_PICTURES:,} pictures. Split it.")
    return [(name, package.read(name)) for name in body.pictures]


def _recognized(pictures: list[tuple[str, bytes]], path: Path, options: DocumentOptions, required: bool) -> list[str]:
    texts = []
    for name, data in pictures:
        where = f"{path}, picture {name.rpartition('/')[2]!r}"
        try:
            suffix = suffix_in(name) if suffix_in(name) in PICTURE_SUFFIXES else ""  # documents must not nest
            texts.append(embedded_text(data, suffix, where, options))
        except InputError as error:
            if required and isinstance(error, MissingExtra):
                raise
            warn_unread(where, error)
    return texts
