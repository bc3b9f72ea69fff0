"""The text of a PDF: its text layer, and OCR for the pages that have no usable one."""

import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rapidfuzz import fuzz

from reader.documents import ocr
from reader.documents.hyphens import rejoin_words
from reader.documents.locks import PDFIUM
from reader.documents.options import DEFAULTS, DocumentOptions
from reader.documents.pages import PagedText, name_pages
from reader.tables import table
from reader.tables.source import open_bytes
from tokenization.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

    from reader.documents.pdf_page import Page

logger = logging.getLogger(__name__)

MAX_PAGES = 50_000
SAME_LINE = 80  # the similarity, out of 100, from which a recognized line is one of the text layer


def read_pdf(path: Path, options: DocumentOptions = DEFAULTS) -> PagedText:
    with opened(path) as document:
        from reader.documents.pdf_page import Kind, render

        def picture_of(number: int) -> "Image":
            with PDFIUM, closing(document[number - 1]) as page:
                return render(page, path, number)

        pages = dict(enumerate(_text_layers(path, document), 1))
        scans = [number for number, page in pages.items() if page.kind in (Kind.PICTURE, Kind.UNREADABLE)]
        wanted = {"true": list(pages), "false": []}.get(options.ocr, scans)
        readings = ocr.recognize(path, wanted, picture_of, options)

    texts = {number: page.text for number, page in pages.items()}
    poor = [number for number, reading in readings.items() if reading.is_poor]
    for number, reading in readings.items():
        if options.ocr == "true":
            texts[number] = reading.text
        elif not _lines_missing(reading.text, texts[number]):
            poor += [number] * bool(reading.text)  # only the stamp was legible
        else:
            texts[number] = "\n".join([reading.text, *_lines_missing(texts[number], reading.text)])
    if not any(map(str.strip, texts.values())):
        if options.ocr == "false" and scans:
            raise InputError(f"{path}: the PDF has no usable text, so it is probably a scan. Leave out --ocr false.")
        raise ocr.nothing_recognized(path) if readings else InputError(f"{path}: the PDF is blank. Remove it.")
    ocr.warn_of_poor_pages(path, set(poor))
    if unread := [number for number in scans if number not in readings]:
        message = "%s: the pictures or unreadable text on %s were not read. Leave out --ocr false to read them."
        logger.warning(message, path, name_pages(unread))
    if garbled := [n for n, page in pages.items() if page.kind is Kind.PARTLY_UNREADABLE and n not in readings]:
        message = "%s: some characters on %s are in a font that cannot be read as text. --ocr true reads them."
        logger.warning(message, path, name_pages(garbled))
    return PagedText.of_pages(rejoin_words(list(texts.values())), readings)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        import pypdfium2 as pdfium
    except ImportError:
        raise table.missing_extra(path, "pypdfium2", "documents") from None
    try:
        with open_bytes(path) as file:
            with PDFIUM:
                document = pdfium.PdfDocument(file)
            try:
                yield document
            finally:
                with PDFIUM:
                    document.close()
    except pdfium.PdfiumError as error:
        if "password" in str(error) or "security" in str(error):
            raise InputError(f"{path}: the PDF is encrypted. Save a copy without the password.") from None
        raise InputError(f"{path}: not a PDF, or a damaged one. Copy or export it again.") from None


def _text_layers(path: Path, document: Any) -> list["Page"]:
    from pypdfium2 import raw

    from reader.documents.pdf_forms import Form
    from reader.documents.pdf_page import read_page

    with PDFIUM:
        count, form_type, attachments = len(document), document.get_formtype(), document.count_attachments()
    if count > MAX_PAGES:
        raise InputError(f"{path}: the PDF has {count:,} pages, and the limit is {MAX_PAGES:,}. Split it.")
    pages, size, form = [], 0, Form(document)
    try:
        for index in range(count):
            with PDFIUM, closing(document[index]) as page:  # other threads get a turn between pages
                pages.append(read_page(page, form))
            if (size := size + len(pages[-1].text)) > table.MAX_DOCUMENT_CHARACTERS:
                raise table.too_long(str(path))
    finally:
        with PDFIUM:
            form.close()
    # The page of a dynamic XFA form only asks for another viewer. A static one has real pages and fields.
    is_placeholder = count == 1 and pages[0].text.lstrip().startswith("Please wait")
    if form_type == raw.FORMTYPE_XFA_FULL or (form_type == raw.FORMTYPE_XFA_FOREGROUND and is_placeholder):
        raise InputError(
            f"{path}: this is an XFA form, whose pages and answers are not stored as PDF pages. "
            "Open it in Adobe Reader and print it to a new PDF."
        )
    if attachments:
        logger.warning("%s: its %d attached file(s) are not read. Save them as files of their own.", path, attachments)
    return pages


def _lines_missing(text: str, other: str) -> list[str]:
    """The lines of a text that the other does not have, allowing for the slips of OCR."""
    whole = "".join(other.split())

    def is_there(line: str) -> bool:
        return len(line) <= len(whole) + 2 and fuzz.partial_ratio(line, whole) >= SAME_LINE

    return [line for line in text.splitlines() if line.strip() and not is_there("".join(line.split()))]
