"""The text of a PNG, a JPEG, or a TIFF of any number of pages."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from reader.documents import ocr
from reader.documents.hyphens import rejoin_words
from reader.documents.locks import DECODING
from reader.documents.options import DEFAULTS, DocumentOptions
from reader.documents.pages import PagedText
from reader.tables.source import open_bytes
from tokenization.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_PNG, _JPEG, _TIFF = b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_SUBFILE_TYPE = 254  # the TIFF tag whose lowest bit marks a thumbnail


def is_picture(path: Path) -> bool:
    with open_bytes(path) as file:
        return file.read(8).startswith((_PNG, _JPEG, *_TIFF))


def read_picture(path: Path, options: DocumentOptions = DEFAULTS) -> PagedText:
    if options.ocr == "false":
        raise InputError(f"{path}: this is a picture, which only OCR can read. Leave out --ocr false.")
    with opened_pages(path) as (pages, picture_of):
        readings = ocr.recognize(path, range(1, pages + 1), picture_of, options)
    if not any(reading.text for reading in readings.values()):
        raise ocr.nothing_recognized(path)
    ocr.warn_of_poor_pages(path, [number for number, reading in readings.items() if reading.is_poor])
    return PagedText.of_pages(rejoin_words([reading.text for reading in readings.values()]), readings)


@contextmanager
def opened_pages(path: Path) -> Iterator[tuple[int, Callable[[int], "Image"]]]:
    """How many pages it has, and what gives one, from 1, in grey."""
    ocr.require_pillow(path)
    with open_bytes(path) as file:
        with _reporting_damage(path):
            image = _open(path, file)
            frames = _page_frames(path, image)

        def picture_of(number: int) -> "Image":
            with DECODING, _reporting_damage(path):
                image.seek(frames[number - 1])
                picture = _in_grey(image)
                if len(frames) == 1:
                    image.close()  # frees the pixels at their full size
                return picture

        yield len(frames), picture_of


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, TypeError, LookupError, EOFError, OverflowError, struct.error):
        raise InputError(f"{path}: the picture is damaged or cut short. Copy or scan it again.") from None


def _open(path: Path, file: BinaryIO) -> Any:
    """Reads only the header. `Image.open` would try every format that it knows, and apply its own limit on pixels."""
    from PIL import JpegImagePlugin, PngImagePlugin, TiffImagePlugin

    start = file.read(8)
    file.seek(0)
    if start.startswith(_PNG):
        return PngImagePlugin.PngImageFile(file)
    if start.startswith(_JPEG):
        return JpegImagePlugin.JpegImageFile(file)
    if start.startswith(_TIFF):
        return TiffImagePlugin.TiffImageFile(file)
    raise InputError(f"{path}: not a PNG, JPEG or TIFF picture, whatever its name says. Save it as one of those.")


def _page_frames(path: Path, image: Any) -> list[int]:
    """The frames that are pages. All are checked against the limits before any is decoded."""
    if image.format != "TIFF":
        ocr.check_pixels(path, 1, *image.size)
        return [0]
    frames: list[int] = []
    for frame in count():
        image.seek(frame)  # it fails if the file ends before the page that names no next one
        ocr.check_page_count(path, frame + 1)
        ocr.check_pixels(path, len(frames) + 1, *image.size)
        if not image.tag_v2.get(_SUBFILE_TYPE, 0) & 1:
            frames.append(frame)
        if not image.tag_v2.next:
            break
    return frames or [0]


def _in_grey(image: Any) -> "Image":
    """The current frame as a viewer shows it, no larger than OCR needs."""
    from PIL import ImageOps

    across, down = map(float, image.info.get("dpi", (1, 1)))
    stretch = across / down if down > 0 and 0.25 < across / down < 4 else 1  # a fax's dots are twice as tall as wide
    image.draft("L", None)  # a JPEG is then decoded without its colours
    image.load()
    if image.mode.startswith(("I", "F")):  # more than 8 bits, which `convert` would clip
        lightest = max(image.convert("F").getextrema()[1], 1e-6)
        picture = image.convert("F").point(lambda value: value * (255 / lightest)).convert("L")
    elif image.has_transparency_data:
        picture = _on_paper(image)
    else:
        picture = image.convert("L")
    width, height = picture.width, picture.height * stretch
    scale = min(1, ocr.largest_scale(width, height))
    picture = picture.resize((max(1, round(width * scale)), max(1, round(height * scale))))
    return ImageOps.exif_transpose(picture) or picture


def _on_paper(image: "Image") -> "Image":
    """On white, or on black if all that is drawn is light."""
    from PIL import Image

    grey, opacity = (image if image.mode in ("LA", "RGBA") else image.convert("RGBA")).convert("LA").split()
    for background in (255, 0):
        paper = Image.new("L", image.size, background)
        paper.paste(grey, mask=opacity)
        if any(paper.histogram()[:200]):
            break
    paper.info = image.info
    return paper
