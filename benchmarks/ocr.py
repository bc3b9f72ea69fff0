"""Measures OCR: how much of a known text it recovers, and how much the cache saves.

python benchmarks/ocr.py [--pdfs FOLDER] [--articles TSV --font FILE] [--scans FOLDER [--transcripts JSONL]]

--pdfs has a subfolder for each class. Its files are rendered at 200 dots an inch and compared with their text layers.
--articles has Chinese text in its last column. --transcripts has an id, which is a scan's name without its suffix, a
text, and the values of the fields that --model, if it is given, was trained for. The cache starts empty, in a temporary
folder, unless --cache names one to keep.
"""

import argparse
import logging
import os
import re
import sys
import tempfile
import time
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pypdfium2 as pdfium
from PIL import Image, ImageDraw, ImageFont
from rapidfuzz.distance import LCSseq

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import ernie
from benchmarks.common import hardware, say
from benchmarks.fields import tally
from benchmarks.intervals import bootstrap
from benchmarks.suite_sets import read_rows
from reader.documents.formats import document_text
from reader.documents.options import DEFAULTS
from reader.documents.page_layout import CHINESE

DPI = 200
ARTICLE_COLUMNS, ARTICLE_LINES, ARTICLE_POINTS = 38, 30, 12


def cpu_seconds() -> float:
    """Tesseract's included."""
    return sum(os.times()[:4])


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def words_found(expected: list[str], found: list[str]) -> int:
    return (Counter(expected) & Counter(found)).total()


def measure_pdfs(folder: Path, scratch: Path) -> None:
    right = in_order = total = pages = 0
    pairs, started = [], cpu_seconds()
    for path in sorted(path for path in folder.rglob("*") if path.suffix.lower() == ".pdf"):
        say(path.name)
        first, *rest = (page.render(DPI / 72, grayscale=True).to_pil().copy() for page in pdfium.PdfDocument(path))
        first.save(scratch / "scan.tif", save_all=True, append_images=rest)
        pairs.append(texts := [document_text(file, DEFAULTS) for file in (path, scratch / "scan.tif")])
        expected, found = map(words_of, texts)
        right, in_order = right + words_found(expected, found), in_order + LCSseq.similarity(expected, found)
        total, pages = total + len(expected), pages + 1 + len(rest)
    print(
        f"PDFs: {right / total:.2%} of {total:,} words on {pages} pages, {in_order / total:.2%} in order; "
        f"{(cpu_seconds() - started) / pages:.1f} CPU seconds a page"
    )
    ernie.auto(train_set=folder, checkpoints=scratch / "run", do_val=False, time_limit=5)  # too short for an encoder
    answers = map(ernie.load(scratch / "run").predict, pairs)
    print(f"PDFs: {sum(one['label'] == other['label'] for one, other in answers)} of {len(pairs)} keep their class")


def rendered_article(text: str, font: Path) -> Image.Image:
    size = ARTICLE_POINTS * DPI // 72
    lines = [text[start : start + ARTICLE_COLUMNS] for start in range(0, len(text), ARTICLE_COLUMNS)]
    page = Image.new("L", (int(8.27 * DPI), int(11.69 * DPI)), 255)
    ImageDraw.Draw(page).text((DPI, DPI), "\n".join(lines), 0, ImageFont.truetype(font, size), spacing=size // 2)
    return page


def measure_articles(path: Path, font: Path, count: int, scratch: Path) -> None:
    rows = path.read_text(encoding="utf-8").splitlines()[1 : count + 1]
    scores: Counter[str] = Counter()
    started = cpu_seconds()
    for row in rows:
        text = " ".join(row.split("\t")[-1].split())[: ARTICLE_COLUMNS * ARTICLE_LINES]
        rendered_article(text, font).save(scratch / "article.png")
        texts = text, document_text(scratch / "article.png", DEFAULTS)
        expected, found = ("".join(unicodedata.normalize("NFKC", one).split()) for one in texts)
        chinese, found_chinese = (CHINESE.findall(one) for one in (expected, found))
        scores.update(all=len(expected), right=LCSseq.similarity(expected, found))
        scores.update(chinese=len(chinese), right_chinese=LCSseq.similarity(chinese, found_chinese))
    print(
        f"Articles: {scores['right'] / scores['all']:.2%} of {scores['all']:,} characters in order, "
        f"{scores['right_chinese'] / scores['chinese']:.2%} of the Chinese ones; "
        f"{(cpu_seconds() - started) / len(rows):.1f} CPU seconds a page"
    )


def measure_scans(folder: Path, transcripts: Path | None, model: Path | None) -> None:
    files, seconds = sorted(folder.iterdir()), []
    for _ in range(2):
        started, cpu_started = time.perf_counter(), cpu_seconds()
        texts = {file.stem: document_text(file, DEFAULTS) for file in files}
        seconds.append(f"{time.perf_counter() - started:.2f} s ({cpu_seconds() - cpu_started:.2f} s of CPU)")
        logging.disable(logging.WARNING)  # the second pass would repeat them
    print(f"Scans: {len(files)} files; first pass {seconds[0]}, second pass {seconds[1]}")
    if transcripts:
        rows = [row for row in read_rows(transcripts) if row["id"] in texts]
        known = {row["id"]: words_of(row["text"]) for row in rows}
        right = sum(words_found(words, words_of(texts[name])) for name, words in known.items())
        print(f"Scans: {right / sum(map(len, known.values())):.1%} of the transcripts' words")
        sources = {"scans": [texts[row["id"]] for row in rows], "transcripts": [row["text"] for row in rows]}
        for name, own in sources.items() if model else ():
            tallies = list(map(tally, rows, ernie.load(str(model)).predict(own)))
            low, high = bootstrap(tallies)
            print(f"Fields from the {name}: F1 {np.divide(*np.sum(tallies, 0)):.3f} ({low:.3f} to {high:.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("pdfs", "articles", "font", "scans", "transcripts", "model", "cache"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--article_count", type=int, default=8)
    flags = parser.parse_args()
    if flags.articles and not flags.font:
        parser.error("--articles needs a --font that has Chinese characters.")
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ERNIE_CACHE"] = str(flags.cache or scratch)
        if flags.pdfs:
            measure_pdfs(flags.pdfs, Path(scratch))
        if flags.articles:
            measure_articles(flags.articles, flags.font, flags.article_count, Path(scratch))
        if flags.scans:
            measure_scans(flags.scans, flags.transcripts, flags.model)


if __name__ == "__main__":
    main()
