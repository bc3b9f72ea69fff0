"""A page of a PDF or a scan, as a picture for a person to look at."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from reader.documents import ocr, pdf, pictures
from reader.documents.locks import PDFIUM

if TYPE_CHECKING:
    from PIL.Image import Image

LONG_SIDE = 1800  # pixels


def page_picture(path: Path, number: int) -> "Image":
    """`number` counts from 1."""
    ocr.require_pillow(path)
    if pictures.is_picture(path):
        with pictures.opened_pages(path) as (_, picture_of):
            picture = picture_of(number)
        picture.thumbnail((LONG_SIDE, LONG_SIDE))
        return picture
    with (
        pdf.opened(path) as document,
        PDFIUM,
        closing(document[number - 1]) as page,
        closing(page.render(LONG_SIDE / max(*page.get_size(), 1))) as bitmap,
    ):
        return bitmap.to_pil().convert("RGB")  # a copy, which outlives the bitmap
