"""fastText's lines, in which each word that starts with __label__ is a label. doccano exports them too."""

import logging
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from reader.tables.header import ROWS_SEARCHED
from reader.tables.source import read_lines
from reader.tables.table import HeaderScore, Problem, Row, Table, place

logger = logging.getLogger(__name__)

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
_COMMENTS = " __comment__"  # doccano puts its annotators' remarks after the text


def is_fasttext(path: Path, encoding: str, score: HeaderScore) -> bool:
    """Under a header, such labels are cells like any other."""
    for line in islice(filter(str.strip, read_lines(path, encoding)), 5 * ROWS_SEARCHED):
        if "__label__" in line and _LABEL.search(line):
            return True
        if score(re.split("[\t,;|]", line[:10_000].replace('"', ""))):
            break
    return False


def read_fasttext(path: Path, encoding: str) -> Table:
    return Table(["text", "label"], _rows(path, encoding))


def _rows(path: Path, encoding: str) -> Iterator[Row]:
    bare = first_bare = 0
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        labels = [label.rstrip(",") for label in _LABEL.findall(line)]
        if any(re.search("[,;]|__label__", label) for label in labels):
            yield number, Problem("a label runs into what follows it", "Put a space after each label")
            continue
        if not labels:
            bare, first_bare = bare + 1, first_bare or number
        cells: list[object] = [_LABEL.sub("", line).partition(_COMMENTS)[0].strip(), labels]
        yield number, cells
    if bare:
        logger.warning(
            "%d line(s) have no label. The first is at %s. If a text runs over several lines, export JSON Lines.",
            bare, place(path, first_bare),
        )  # fmt: skip
