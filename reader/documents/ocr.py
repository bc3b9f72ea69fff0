"""Recognizes a file's pages side by side, and remembers what they say."""

import hashlib
import json
import logging
import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from reader.documents import tesseract
from reader.documents.locks import CORES
from reader.documents.options import DocumentOptions
from reader.documents.pages import name_pages
from reader.documents.tesseract import Reading
from reader.progress import progress_bar
from reader.storage import atomic_file, cache_root, sha256
from reader.tables import table
from tokenization.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

logger = logging.getLogger(__name__)

CACHE_VERSION = 1  # raise it when a page would be read differently
MAX_PAGES = 5_000
MAX_PIXELS = 150_000_000
# A larger picture is scaled down to these.
MAX_RECOGNIZED_PIXELS = 36_000_000
MAX_RECOGNIZED_SIDE = 32_000


def recognize(
    path: Path, numbers: Sequence[int], picture_of: Callable[[int], "Image"], options: DocumentOptions
) -> dict[int, Reading]:
    """Reads those pages. `picture_of` gives one in grey; it is called from threads, and never for a cached page."""
    if not numbers:
        return {}
    check_page_count(path, len(numbers))
    language = options.ocr_language or tesseract.DEFAULT_LANGUAGE
    key = hashlib.sha256(f"{CACHE_VERSION} {language} {sha256(path)}".encode()).hexdigest()
    entries = {number: cache_root() / "ocr" / key[:2] / f"{key[2:]}-{number}.json" for number in numbers}
    readings = {number: reading for number in numbers if (reading := _cached(entries[number]))}
    if missing := [number for number in numbers if number not in readings]:
        require_pillow(path)
        program = tesseract.find_program(path, language)

        def read(number: int) -> None:
            try:
                with CORES:
                    readings[number] = tesseract.read_page(program, picture_of(number), language)
            except tesseract.TesseractFailed as error:
                raise InputError(f"{path}: OCR of page {number} {error}. Scan that page again, or remove it.") from None
            _store(entries[number], readings[number])

        _for_each_page(read, missing)
    return {number: readings[number] for number in numbers}


def _for_each_page(read: Callable[[int], None], numbers: list[int]) -> None:
    if len(numbers) == 1:
        return read(numbers[0])
    pool = ThreadPoolExecutor(CORES.count)
    try:
        with progress_bar("OCR", len(numbers), "pages") as advance:
            for future in as_completed([pool.submit(read, number) for number in numbers]):
                future.result()
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return None


def _cached(entry: Path) -> Reading | None:
    with suppress(OSError, ValueError, TypeError):
        reading = Reading(**json.loads(entry.read_bytes()))
        if isinstance(reading.text, str) and isinstance(reading.confidence, int | float):
            return reading
    return None


def _store(entry: Path, reading: Reading) -> None:
    with suppress(OSError):  # the page is then recognized again next time
        entry.parents[1].mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds the text of private documents
        with atomic_file(entry) as draft:
            draft.write_text(json.dumps(reading._asdict()), encoding="ascii")


def require_pillow(path: Path) -> None:
    try:
        import PIL  # noqa: F401
    except ImportError:
        raise table.missing_extra(path, "pillow", "documents") from None


def check_page_count(path: Path, count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"{path}: more than {MAX_PAGES:,} of its pages need OCR, which is the limit. Split it.")


def check_pixels(path: Path, number: int, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(
            f"{path}: page {number} has a picture of {width:,} by {height:,} pixels, and the limit is "
            f"{MAX_PIXELS:,} pixels. Scan or save it at 300 dots an inch."
        )


def largest_scale(width: float, height: float) -> float:
    return min(math.sqrt(MAX_RECOGNIZED_PIXELS / (width * height)), MAX_RECOGNIZED_SIDE / max(width, height))


def nothing_recognized(path: Path) -> InputError:
    return InputError(f"{path}: OCR found no text in this scan or picture. Scan it more clearly, or remove it.")


def warn_of_poor_pages(path: Path, numbers: Collection[int]) -> None:
    if numbers:
        logger.warning(
            "%s: OCR read %s poorly, so words may be wrong or missing. Scan at 300 dots an inch, "
            "and check that --ocr_language names the language.",
            path,
            name_pages(numbers),
        )
