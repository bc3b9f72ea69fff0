"""Runs Tesseract on the picture of one page."""

import io
import os
import re
import shutil
import subprocess
import sys
import time
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

from reader.documents.page_layout import CHINESE, Line, Word, in_columns
from reader.tables.table import MissingExtra

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_LANGUAGE = "eng+chi_sim"
PAGE_SECONDS = 180
# Tesseract's confidence is out of 100.
GUESS_CONFIDENCE = 50
POOR_CONFIDENCE = 70
SURE_CONFIDENCE = 75
MIN_CONTRAST = 24  # out of 255; a picture with less is blank
MIN_SHORT_SIDE = 800  # pixels; a smaller picture is enlarged

# Tesseract's ways to divide a page. Reading by rows keeps a receipt's or a table's amounts beside their names.
ORIENTATION, BY_BLOCKS, BY_ROWS = "0", "3", "6"


class MissingTesseract(MissingExtra):
    """The program or one of its languages is not installed."""


class TesseractFailed(Exception):
    """The message says how, in words that follow "OCR"."""


class Reading(NamedTuple):
    text: str
    confidence: float  # the mean over the characters

    @property
    def is_poor(self) -> bool:
        return self.confidence < POOR_CONFIDENCE


class _ScoredLine(NamedTuple):
    words: Line
    confidences: list[float]  # one for each character

    @property
    def chinese(self) -> list[str]:
        return CHINESE.findall("".join(word.text for word in self.words))

    @property
    def may_hide_chinese(self) -> bool:
        unsure = sum(confidence < GUESS_CONFIDENCE for confidence in self.confidences)
        return unsure >= (3 if len(self.chinese) > 2 else max(6, 0.6 * len(self.confidences)))


class _Attempt:
    def __init__(self, scored: list[_ScoredLine]) -> None:
        confidences = [confidence for line in scored for confidence in line.confidences]
        self.lines = [line.words for line in scored]
        self.confidence = fmean(confidences or [0])
        self.sure_characters = sum(confidence >= SURE_CONFIDENCE for confidence in confidences)

    @property
    def merit(self) -> float:
        return self.sure_characters * self.confidence

    @property
    def has_columns(self) -> bool:
        """Columns whose lines are not level with each other show as rows that overlap."""
        overlaps = sum(below[0].top < above[0].bottom for above, below in pairwise(self.lines))
        return overlaps > max(2, len(self.lines) / 4) or in_columns(self.lines) != self.lines


def find_program(path: Path, language: str) -> str:
    """The program, once it is known to have the languages. `path` is the file that needs it."""
    # An environment's own programs are not on PATH unless it was activated.
    program = shutil.which("tesseract", path=str(Path(sys.executable).parent)) or shutil.which("tesseract")
    needed = [*language.split("+"), "osd"]  # the last finds which way up a page is
    if not program:
        raise MissingTesseract(
            f"{path}: it needs OCR, and Tesseract is not installed. Run {_install_command(needed)}, "
            "or give --ocr false to do without scans."
        )
    if missing := [name for name in needed if name not in _languages(program)]:
        installed = ", ".join(name for name in _languages(program) if name != "osd") or "none"
        _languages.cache_clear()  # a server goes on, and finds them once they are installed
        raise MissingTesseract(
            f"{path}: it needs OCR, and Tesseract has no data for {', '.join(map(repr, missing))}. "
            f"Run {_install_command(missing)}, or choose with --ocr_language among those it has: {installed}."
        )
    return program


def _install_command(languages: list[str]) -> str:
    packages = " ".join(f"tesseract-ocr-{name.replace('_', '-').lower()}" for name in languages)
    conda = "`conda install -c conda-forge tesseract`"
    if sys.platform == "darwin":
        return f"`brew install tesseract tesseract-lang` or {conda}"
    return f"`sudo apt-get install tesseract-ocr {packages}` or {conda}" if sys.platform == "linux" else conda


@cache
def _languages(program: str) -> list[str]:
    try:
        done = subprocess.run([program, "--list-langs"], capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise MissingTesseract(f"{program} does not run ({error}). Install Tesseract again.") from None
    return done.stdout.decode(errors="replace").splitlines()[1:]


def read_page(program: str, picture: "Image", language: str) -> Reading:
    """Reads a grey picture by rows. Only a page that comes out badly, or has columns, is read again."""
    darkest, lightest = picture.getextrema()
    if lightest - darkest < MIN_CONTRAST:  # type: ignore[operator]
        return Reading("", 100)
    if min(picture.size) < MIN_SHORT_SIDE and max(picture.size) < 10 * MIN_SHORT_SIDE:
        picture = picture.resize((2 * picture.width, 2 * picture.height))
    deadline = time.monotonic() + PAGE_SECONDS

    def attempt(picture: "Image", mode: str = BY_ROWS) -> _Attempt:
        return _Attempt(_read_lines(program, picture, deadline, language, mode))

    best = attempt(picture)
    if best.confidence < POOR_CONFIDENCE:
        given = picture
        for angle in _likely_turns(program, given, deadline, best):
            turned = given.rotate(-angle, expand=True)
            if (other := attempt(turned)).merit > best.merit:
                best, picture = other, turned
            if best.confidence >= POOR_CONFIDENCE:
                break
    if best.has_columns or best.confidence < SURE_CONFIDENCE:
        # The lines of columns need not be level with each other, and photographs are not text.
        other = attempt(picture, BY_BLOCKS)
        best = other if other.merit > best.merit * (0.98 if best.has_columns else 1.05) else best
    return Reading("\n".join(map(_line_text, in_columns(best.lines))), round(best.confidence, 1))


def _read_lines(program: str, picture: "Image", deadline: float, language: str, mode: str) -> list[_ScoredLine]:
    """Given several languages, Tesseract may read Chinese as Latin letters. Chinese alone then gets a try."""

    def read(names: str) -> list[_ScoredLine]:
        return _parse(_run(program, picture, deadline, "-l", names, "--psm", mode, "-c", "tessedit_create_tsv=1"))

    lines = read(language)
    chinese = "+".join(name for name in language.split("+") if name.startswith("chi_"))
    if chinese in ("", language) or not any(line.may_hide_chinese for line in lines):
        return lines
    others = [
        line for line in read(chinese) if len(set(line.chinese)) > 2 and fmean(line.confidences) > POOR_CONFIDENCE
    ]

    def better(line: _ScoredLine) -> _ScoredLine:
        first = line.words[0]
        same = (one for one in others if _start_together(one.words[0], first))
        return max([line, *same], key=lambda one: fmean(one.confidences))

    return list(map(better, lines))


def _start_together(one: Word, other: Word) -> bool:
    return abs(one.top - other.top) < one.height / 2 and abs(one.left - other.left) < 3 * one.height


def _likely_turns(program: str, picture: "Image", deadline: float, upright: _Attempt) -> list[int]:
    """The clockwise angles that are worth a try, the likeliest first."""
    try:
        report = _run(program, picture, deadline, "--psm", ORIENTATION, "-c", "min_characters_to_try=10")
    except TesseractFailed:  # there is too little text to tell
        report = ""
    found = re.search(r"Rotate: (\d+)\s+Orientation confidence: ([\d.]+)", report)
    angle, confidence = (int(found[1]), float(found[2])) if found else (0, 0.0)
    if confidence > 2 or upright.confidence > GUESS_CONFIDENCE:
        return [angle] if angle else []
    return sorted((90, 180, 270), key=lambda other: other != angle) if upright.lines else []


def _run(program: str, picture: "Image", deadline: float, *arguments: str) -> str:
    # Tesseract is given only pixels that were decoded here. It would take other input for a list of files to read.
    pixels = io.BytesIO()
    picture.save(pixels, "PPM")
    try:
        done = subprocess.run(
            [program, "stdin", "stdout", *arguments],
            input=pixels.getvalue(),
            capture_output=True,
            timeout=max(0, deadline - time.monotonic()),
            env={**os.environ, "OMP_THREAD_LIMIT": "1"},  # pages run side by side instead
        )
    except subprocess.TimeoutExpired:
        raise TesseractFailed(f"took more than the limit of {PAGE_SECONDS} seconds") from None
    except OSError as error:
        raise TesseractFailed(f"could not start ({error.strerror})") from None
    complaints = done.stderr.decode(errors="replace").strip().splitlines()
    if any(line.startswith("Failed loading language") for line in complaints):  # it goes on with the others
        raise MissingTesseract(f"{program}: the data of one of its languages is damaged. Install them again.")
    if done.returncode:
        raise TesseractFailed(f"failed ({complaints[-1].rstrip('.') if complaints else f'status {done.returncode}'})")
    return done.stdout.decode(errors="replace")


def _parse(table: str) -> list[_ScoredLine]:
    """A row is: level, page, block, paragraph, line, word, left, top, width, height, confidence and text."""
    rows = [row for line in table.splitlines()[1:] if len(row := line.split("\t")) == 12 and row[11].strip()]
    lines = []
    for _, group in groupby(rows, lambda row: row[1:5]):
        words = list(group)
        # Every word gets the height of its line, whichever letters it has.
        tops, heights = (sorted(int(row[column]) for row in words) for column in (7, 9))
        top = tops[len(words) // 2]
        bottom = top + heights[-len(words) // 4]
        line = [Word(row[11].strip(), int(row[6]), top, int(row[6]) + int(row[8]), bottom) for row in words]
        lines.append(_ScoredLine(line, [float(row[10]) for row in words for _ in row[11].strip()]))
    return lines


def _line_text(line: Line) -> str:
    """Tesseract divides Chinese into words. Only a gap as wide as that between a table's cells is a space there."""
    text = line[0].text
    for before, word in pairwise(line):
        joined = CHINESE.search(before.text[-1] + word.text[0]) and word.left - before.right < 2.5 * word.height
        text += word.text if joined else f" {word.text}"
    return text
