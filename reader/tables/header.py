"""Finds the header below any title, for delimited files and worksheets alike."""

import logging
from collections.abc import Sequence
from pathlib import Path

from reader.tables.table import HeaderScore, excerpt, place

logger = logging.getLogger(__name__)

ROWS_SEARCHED = 20


def find_header(rows: Sequence[Sequence[str]], score: HeaderScore) -> int:
    """The index of the header among the first rows that are not blank."""
    scores = [score(row) for row in rows]
    for index, familiar in enumerate(scores):
        if familiar > 1:
            return index
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    best = max(range(len(rows)), key=lambda index: (scores[index], filled[index]))
    # One familiar word below rows that are just as wide is a cell of the data, such as the label "review".
    if scores[best] and max(filled[:best], default=0) < max(2, filled[best]):
        return best
    return next((index for index, count in enumerate(filled) if count > 1), 0)


def positions(width: int) -> list[str]:
    """The column names of a table without a header."""
    return list(map(str, range(width)))


def note_title(path: Path, header_line: int, title: str) -> None:
    logger.warning(
        "%s is taken as the header. What stands above it is not read: %s",
        place(path, header_line),
        excerpt(title.strip()),
    )
