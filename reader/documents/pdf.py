"""The text of a PDF."""

import logging
from contextlib import closing
from pathlib import Path

from reader.documents.options import DEFAULTS, DocumentOptions
from reader.documents.pages import PagedText
from reader.tables import table
from reader.tables.source import open_bytes
from tokenization.errors import InputError

logger = logging.getLogger(__name__)


def read_pdf(path: Path, options: DocumentOptions = DEFAULTS) -> PagedText:
    try:
        import pypdfium2 as pdfium
    except ImportError:
        raise table.missing_extra(path, "pypdfium2", "documents") from None
    pages, scanned, size = [], [], 0
    try:
        with open_bytes(path) as file, closing(pdfium.PdfDocument(file)) as document:
            for number, page in enumerate(document, 1):
                with closing(page):
                    # PDFium marks a hyphen at the end of a line with \x02.
                    pages.append(page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-"))
                    if not pages[-1].strip() and next(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]), None):
                        scanned.append(str(number))
                if (size := size + len(pages[-1])) > table.MAX_DOCUMENT_CHARACTERS:
                    raise table.too_long(str(path))
    except pdfium.PdfiumError as error:
        if "password" in str(error) or "security" in str(error):
            raise InputError(f"{path}: the PDF is encrypted. Save a copy without the password.") from None
        raise InputError(f"{path}: not a PDF, or a damaged one. Copy or export it again.") from None
    if not any(map(str.strip, pages)):
        raise InputError(f"{path}: the PDF has no text, so it is probably a scan. Run OCR on it.")
    if scanned:
        logger.warning("%s: page(s) %s are pictures without text. Run OCR on scans.", path, ", ".join(scanned))
    return PagedText.of_pages(pages)
