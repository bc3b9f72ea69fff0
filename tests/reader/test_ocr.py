"""Scans and pictures. scripts/test.sh installs the Tesseract that these need."""

import io
import shutil
import struct
import threading
import zlib
from contextlib import suppress

import numpy as np
import pytest
from exports import saved
from helpers import FIXTURES

pytest.importorskip("pypdfium2")
pytest.importorskip("PIL")

from pdfs import FULL_PAGE_PICTURE, build_pdf, scanned, shown
from PIL import Image, ImageOps
from rapidfuzz.distance import Levenshtein

from reader import read_records
from reader.documents import ocr, pdf_page, pictures, tesseract
from reader.documents.formats import document_text
from reader.documents.locks import Turns
from reader.documents.options import DocumentOptions
from reader.tables.table import MissingExtra
from tokenization import InputError

needs_tesseract = pytest.mark.skipif(not shutil.which("tesseract"), reason="Tesseract is not installed")

LEFT = ["The tenant shall pay the rent", "on the first day of each month", "to the account named below."]
RIGHT = ["Repairs to the roof and walls", "remain the duty of the owner", "for the whole of the term."]
TEXT = "\n".join(LEFT)
PICTURE = scanned(shown(*LEFT), (60, 680, 240, 740))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ERNIE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def read(tmp_path):
    def read(content, name="a", **options):
        return document_text(saved(tmp_path, content, name), DocumentOptions(**{"ocr_language": "eng", **options}))

    return read


@pytest.fixture
def seen(monkeypatch):
    """The pictures that are given to a stand-in for Tesseract."""
    given = []
    monkeypatch.setattr(tesseract, "find_program", lambda *_: "tesseract")
    monkeypatch.setattr(tesseract, "read_page", lambda _, page, __: given.append(page) or tesseract.Reading("x", 90))
    return given


def encoded(picture, kind="PNG", **settings):
    file = io.BytesIO()
    picture.copy().save(file, kind, **settings)
    return file.getvalue()


def tiff(first, *rest, **settings):
    return encoded(first, "TIFF", save_all=True, append_images=[page.copy() for page in rest], **settings)


@needs_tesseract
def test_a_stamped_scan_is_read_with_its_stamp_and_its_page_numbers(read, caplog):
    stamped = FULL_PAGE_PICTURE + shown("Scanned with PocketScan", x=380, y=16)
    text = read(build_pdf(shown("Cover"), stamped, "", picture=scanned(shown(*LEFT))))
    assert text == f"Cover\n{TEXT}\nScanned with PocketScan\n" and not caplog.text
    assert (text.pages, text.ocr_pages, text.page_of(text.index("tenant"))) == (3, [2], 2)


@needs_tesseract
def test_an_unreadable_text_layer_is_replaced(read):
    text = read(build_pdf(shown(*LEFT, font="Unmapped"), page_keys="/CropBox [0 400 612 792]"))
    assert text.ocr_pages == [1] and "\x03" not in text and "7KH" not in text


@needs_tesseract
@pytest.mark.parametrize("angle", [90, 180, pytest.param(270, marks=pytest.mark.slow)])
def test_a_turned_page(angle, read):
    assert read(encoded(PICTURE.rotate(angle, expand=True))) == TEXT


@needs_tesseract
@pytest.mark.parametrize("angle", [0, pytest.param(90, marks=pytest.mark.slow)])
def test_chinese_is_read_by_default_without_spaces(angle, tmp_path):
    path = saved(tmp_path, encoded(Image.open(FIXTURES / "chinese_scan.png").rotate(angle, expand=True)), "a.png")
    [record] = read_records(path, labelled=False)
    expected = "承租人应当在每月第一日支付租金\n房屋的维修由出租人负责\nThe rent is due monthly."
    assert Levenshtein.distance(record.text, expected) <= 1


def test_a_line_of_chinese_that_came_out_as_latin_letters_is_read_again(monkeypatch):
    lines = {"eng+chi_sim": [("Agreement", 96), ("FRRAKEMACER", 9)], "chi_sim": [("Agreenent", 80), ("裘皮大衣", 92)]}

    def run(program, picture, deadline, _, language, *settings):
        cells = "5 1 1 1 {0} 1 0 {0}00 200 30 {2} {1}".replace(" ", "\t")
        return "\n".join(["header", *(cells.format(row, *line) for row, line in enumerate(lines[language]))])

    monkeypatch.setattr(tesseract, "_run", run)
    assert tesseract.read_page("tesseract", PICTURE, "eng+chi_sim").text == "Agreement\n裘皮大衣"


@needs_tesseract
@pytest.mark.parametrize("drop", [0, pytest.param(7, marks=pytest.mark.slow)])
def test_scanned_columns_are_read_in_turn(drop, read):
    picture = scanned(shown(*LEFT * 2) + shown(*RIGHT * 2, x=250, y=720 - drop), (60, 630, 420, 740))
    assert read(encoded(picture)).splitlines() == LEFT * 2 + RIGHT * 2


@needs_tesseract
def test_a_receipt_keeps_its_rows_and_a_tiff_its_pages(read, caplog):
    receipt = scanned(shown("Coffee", "Bread", "Total") + shown("3.50", "2.25", "5.75", x=300), (60, 680, 360, 740))
    text = read(tiff(receipt, Image.new("L", (99, 99), 255), PICTURE), "a.tif")
    assert text == f"Coffee 3.50\nBread 2.25\nTotal 5.75\n\n{TEXT}" and not caplog.text
    assert (text.pages, text.ocr_pages, text.page_of(len(text) - 1)) == (3, [1, 2, 3], 3)


def transparent(ink):
    picture = Image.new("RGBA", PICTURE.size, ink)
    picture.putalpha(ImageOps.invert(PICTURE))
    return picture


def turned_by_exif(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(PICTURE.rotate(90, expand=True), kind, exif=exif)


@pytest.mark.parametrize(
    "content",
    [
        lambda: turned_by_exif("JPEG"),
        lambda: turned_by_exif("TIFF"),
        lambda: turned_by_exif("PNG"),
        lambda: encoded(PICTURE.convert("CMYK"), "JPEG"),
        lambda: encoded(transparent("black")),
        lambda: encoded(transparent("white")),
        lambda: encoded(PICTURE.convert("I").point(lambda value: value * 200 + 9000).convert("I;16")),
        lambda: tiff(PICTURE.resize((PICTURE.width, PICTURE.height // 2)), dpi=(200, 100)),
    ],
    ids=["EXIF JPEG", "EXIF TIFF", "EXIF PNG", "CMYK", "black on clear", "white on clear", "16 bits", "fax"],
)
def test_a_picture_is_taken_as_a_viewer_shows_it_whatever_its_name(content, read, seen):

    read(content(), "a.pdf")
    assert seen[0].mode == "L" and seen[0].size == pytest.approx(PICTURE.size, abs=1)
    assert abs(np.corrcoef(np.ravel(seen[0].resize(PICTURE.size)), np.ravel(PICTURE))[0, 1]) > 0.8


def test_ocr_true_reads_every_page_and_false_refuses_a_picture(read, seen):
    text = read(build_pdf(shown("one"), shown("two")), ocr="true")
    assert (text, text.ocr_pages) == ("x\nx", [1, 2])
    with pytest.raises(InputError, match="only OCR can read"):
        read(encoded(PICTURE), ocr="false")


@pytest.mark.parametrize("content", [build_pdf(FULL_PAGE_PICTURE), encoded(PICTURE)], ids=["PDF", "PNG"])
def test_the_cache_goes_by_content_and_language(content, read, seen, monkeypatch):
    first = read(content)
    read(content, ocr_language="deu")
    read(content + b"\n")
    assert len(seen) == 3
    for module, name in ((pdf_page, "render"), (pictures, "_in_grey"), (tesseract, "find_program")):
        monkeypatch.setattr(module, name, None)
    again = read(content, "copy")
    assert (again, again.ocr_pages) == (first, [1])


@pytest.mark.parametrize("damage", ["", "[1]", '{"text": 1, "confidence": 2}', None])
def test_a_damaged_or_unwritable_cache_is_no_failure(damage, read, seen, cache):
    read(encoded(PICTURE))
    if damage is None:
        shutil.rmtree(cache)
        cache.write_text("a file, where a folder should be")
    else:
        next(cache.rglob("*.json")).write_text(damage)
    assert read(encoded(PICTURE)) == "x" and len(seen) == 2


def test_pages_run_side_by_side_and_poor_ones_are_named_on_every_pass(read, seen, monkeypatch, caplog):
    both = threading.Barrier(2, timeout=30)

    def read_page(program, picture, language):
        both.wait()
        return tesseract.Reading(str(picture.width), picture.width)

    monkeypatch.setattr(ocr, "CORES", Turns(2))
    monkeypatch.setattr(tesseract, "read_page", read_page)
    for _ in range(2):
        assert read(tiff(*(Image.new("L", (width, 9)) for width in (10, 20, 95, 30)))) == "10\n20\n95\n30"
    assert caplog.text.count("OCR read pages 1-2, 4 poorly") == 2


@needs_tesseract
def test_a_page_has_a_time_limit(read, monkeypatch, cache):
    monkeypatch.setattr(tesseract, "PAGE_SECONDS", 0.01)
    with pytest.raises(InputError, match=r"OCR of page 1 took more than the limit of 0\.01 seconds"):
        read(encoded(PICTURE))
    assert not cache.exists()


@needs_tesseract
@pytest.mark.parametrize("content", [build_pdf(FULL_PAGE_PICTURE), encoded(Image.new("L", (9, 9)))], ids=["PDF", "PNG"])
def test_a_scan_without_text_is_refused(content, read):
    with pytest.raises(InputError, match="OCR found no text"):
        read(content)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
def test_a_tiff_that_is_cut_short_never_loses_a_page_silently(compression, read, seen):
    content = tiff(*[Image.new("L", (9, 9))] * 3, compression=compression)
    for size in range(8, len(content), 7):
        with suppress(InputError):
            assert read(content[:size]).pages == 3, size


def test_a_missing_tesseract_names_the_command(read, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    with pytest.raises(MissingExtra, match=r"Tesseract is not installed\. Run `.*install.* tesseract"):
        read(encoded(PICTURE))
    assert read(build_pdf(shown("text"), "")) == "text\n"


@needs_tesseract
def test_a_missing_language_names_the_command(read):
    with pytest.raises(MissingExtra, match=r"no data for 'xx_yy'\. Run `.*install.*those it has: .*eng"):
        read(encoded(PICTURE), ocr_language="eng+xx_yy")


def huge_png():
    content, header = encoded(PICTURE), b"IHDR" + struct.pack(">IIBBBBB", 60_000, 60_000, 8, 0, 0, 0, 0)
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (huge_png, "60,000 by 60,000 pixels, and the limit"),
        (lambda: build_pdf(FULL_PAGE_PICTURE, claimed_size=(60_000, 60_000)), "60,000 by 60,000 pixels"),
        (lambda: tiff(*[Image.new("1", (1, 1))] * 4), "more than 3 of its pages"),
        (lambda: build_pdf(*[FULL_PAGE_PICTURE] * 4), "more than 3 of its pages"),
        (lambda: encoded(PICTURE)[:999], "damaged or cut short"),
        (lambda: encoded(PICTURE, "JPEG")[:2000], "damaged or cut short"),
        (lambda: tiff(PICTURE, PICTURE)[: PICTURE.width * 99], "damaged or cut short"),
        (lambda: encoded(PICTURE, "GIF"), "not a PNG, JPEG or TIFF"),
        (lambda: build_pdf(FULL_PAGE_PICTURE, page_keys="/CropBox [900 900 999 999]"), "cropped to nothing"),
        (bytes, "not a PNG, JPEG or TIFF"),
    ],
)
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_what_is_damaged_or_past_a_limit_is_refused_before_ocr(content, cause, read, seen, monkeypatch):
    monkeypatch.setattr(ocr, "MAX_PAGES", 3)
    with pytest.raises(InputError, match=rf"a\.png: .*{cause}"):
        read(content(), "a.png")
    assert not seen


def test_a_huge_page_is_rendered_within_the_limit(read, seen):
    read(build_pdf(FULL_PAGE_PICTURE, page_keys="/MediaBox [0 0 200000 200000]"))
    assert seen[0].width * seen[0].height < 1.01 * ocr.MAX_RECOGNIZED_PIXELS
