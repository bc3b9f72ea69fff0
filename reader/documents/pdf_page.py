"""One page of a PDF: its text, whether that is all it says, and its picture for OCR."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import closing
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from reader.documents import ocr
from reader.documents.pdf_forms import Form
from reader.documents.pdf_text import TextLayer
from tokenization.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

DOTS_PER_POINT = 300 / 72
MIN_LONG_SIDE = 2200  # pixels, which is a letter page at 200 dots an inch
MAX_UNREADABLE_SHARE = 0.25
NOTABLE_UNREADABLE_SHARE = 0.03
MIN_PICTURE_SHARE = 0.15  # of the page; a smaller picture beside text is taken for a logo
MAX_STAMP_CHARACTERS = 1000  # on a picture that fills the page, and fewer in proportion on a smaller one
MIN_OUTLINE_SEGMENTS = 100  # a few letters that are drawn as shapes have that many
MAX_NESTING = 15


class Kind(Enum):
    TEXT = auto()  # or a blank page
    PARTLY_UNREADABLE = auto()
    UNREADABLE = auto()
    PICTURE = auto()  # with no text, or only as much as a stamp or a header has


class Page(NamedTuple):
    text: str  # without a text layer that is unreadable
    kind: Kind


class _Graphics(NamedTuple):
    picture_share: float  # of the page's area
    dots_per_point: float  # of the finest picture
    largest_picture: tuple[int, int]  # in pixels
    segments: int
    has_hidden_text: bool  # as an earlier OCR leaves


def read_page(page: pdfium.PdfPage, form: Form) -> Page:
    values = form.values(page)
    with closing(page.get_textpage()) as textpage:
        layer = TextLayer(page, textpage)
        unreadable = layer.unreadable_share()
        if unreadable > MAX_UNREADABLE_SHARE:
            return Page("\n".join(value for value, _ in values), Kind.UNREADABLE)
        text = layer.text(values)
    if _is_picture(page, len(layer.characters.strip())):
        return Page(text, Kind.PICTURE)
    return Page(text, Kind.PARTLY_UNREADABLE if unreadable > NOTABLE_UNREADABLE_SHARE else Kind.TEXT)


def render(page: pdfium.PdfPage, path: Path, number: int) -> "Image":
    """In grey at 300 dots an inch, or at a scan's own resolution if that is lower."""
    graphics, (width, height) = _graphics(page), page.get_size()
    ocr.check_pixels(path, number, *graphics.largest_picture)
    if min(width, height) <= 0:
        raise InputError(f"{path}: page {number} is cropped to nothing. Undo the cropping, or remove the page.")
    scale = max(DOTS_PER_POINT, MIN_LONG_SIDE / max(width, height))
    if graphics.picture_share > 0.5:
        scale = min(scale, max(graphics.dots_per_point, MIN_LONG_SIDE / max(width, height)))
    scale = min(scale, ocr.largest_scale(width, height))
    with closing(page.render(scale, grayscale=True)) as bitmap:
        picture: Image = bitmap.to_pil().convert("L")  # a copy, which outlives the bitmap
    return picture


def _is_picture(page: pdfium.PdfPage, characters: int) -> bool:
    if characters > MAX_STAMP_CHARACTERS:
        return False
    graphics = _graphics(page)
    if not characters:
        return graphics.picture_share > 0 or graphics.segments >= MIN_OUTLINE_SEGMENTS
    if graphics.has_hidden_text:
        return False
    if graphics.segments > MIN_OUTLINE_SEGMENTS * characters:
        return True
    return graphics.picture_share >= max(MIN_PICTURE_SHARE, characters / MAX_STAMP_CHARACTERS)


def _graphics(page: pdfium.PdfPage) -> _Graphics:
    area, finest, largest, segments, hidden = 0.0, 0.0, (0, 0), 0, False
    contents = (raw.FPDFPage_GetObject(page, index) for index in range(raw.FPDFPage_CountObjects(page)))
    for item, kind, scale in _flattened(contents):
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            width, height = ctypes.c_uint(), ctypes.c_uint()
            raw.FPDFImageObj_GetImagePixelSize(item, width, height)
            area += scale  # a picture is a unit square before it is scaled
            finest = max(finest, math.sqrt(width.value * height.value / scale) if scale else 0)
            largest = max(largest, (width.value, height.value), key=math.prod)
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            count = raw.FPDFPath_CountSegments(item)
            segments += count if count > 5 else 0  # not rules and boxes
        elif kind == raw.FPDF_PAGEOBJ_TEXT:
            hidden |= raw.FPDFTextObj_GetTextRenderMode(item) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
    return _Graphics(min(1, area / max(1, math.prod(page.get_size()))), finest, largest, segments, hidden)


def _flattened(items: Iterator[Any], scale: float = 1, depth: int = 0) -> Iterator[tuple[Any, int, float]]:
    """Each object, its kind and the factor by which its area is scaled, within groups too."""
    matrix = raw.FS_MATRIX()
    for item in items:
        raw.FPDFPageObj_GetMatrix(item, matrix)
        kind, own_scale = raw.FPDFPageObj_GetType(item), scale * abs(matrix.a * matrix.d - matrix.b * matrix.c)
        if kind == raw.FPDF_PAGEOBJ_FORM and depth < MAX_NESTING:
            inner = (raw.FPDFFormObj_GetObject(item, index) for index in range(raw.FPDFFormObj_CountObjects(item)))
            yield from _flattened(inner, own_scale, depth + 1)
        else:
            yield item, kind, own_scale
