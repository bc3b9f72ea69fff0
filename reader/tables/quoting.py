"""Tells the two kinds of TSV apart.

In ERNIE's and GLUE's files a quotation mark is text like any other. Excel and pandas wrap a cell in them and
double those inside. Reading one kind as the other merges rows or changes texts, hence this survey.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reader.tables.table import place
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

# With this much more evidence for one kind than for the other, the rest of the file need not be surveyed.
_DECISIVE_LEAD = 50


@dataclass
class _Evidence:
    """Counts of cells, by the way they use quotation marks."""

    rows: int = 0
    malformed: int = 0  # "Great" film
    bare: int = 0  # a 5" disk
    doubled: int = 0  # "a 5"" disk"
    spanning: int = 0  # holds a tab or line break, and its first or last line is not a whole row
    wrapped: int = 0  # "Great film"
    wrapped_with_comma: int = 0
    first_wrapped_line: int = 0
    first_doubtful_line: int = 0  # holds a tab or line break, yet starts and ends in whole rows

    @property
    def lead_of_quoted(self) -> int:
        return self.doubled + self.spanning - self.malformed - self.bare


def is_quoted(path: Path, lines: Iterable[tuple[int, str]], width: int) -> bool:
    """Whether quotation marks delimit cells in the numbered lines below a header of `width` cells."""
    seen = _survey(lines, width)
    if seen.lead_of_quoted > 0 or seen.spanning > seen.malformed:
        return True
    if seen.malformed or seen.bare:
        if seen.doubled + seen.spanning > (seen.malformed + seen.bare) / 10:
            logger.warning("%s: only some cells are quoted as in CSV. All quotation marks are kept.", path)
        return False
    if seen.first_doubtful_line and width == 1:  # every line is a whole row, so that proves nothing
        where = place(path, seen.first_doubtful_line)
        logger.warning("%s: the lines between these quotation marks, and any like them, are one text.", where)
        return True
    if seen.first_doubtful_line:
        raise InputError(
            f"{place(path, seen.first_doubtful_line)}: a quotation mark opens here and closes in a later "
            "cell: one quoted text, or several plain ones? Save the file as CSV or JSON Lines."
        )
    # Writers quote either a whole column or the cells that need it, for Excel also any with a comma.
    quoted = seen.wrapped > 0 and (seen.wrapped >= seen.rows or seen.wrapped == seen.wrapped_with_comma)
    if 0 < seen.wrapped < max(2, seen.rows):
        logger.warning(
            "%s: the quotation marks around this cell and any like it are %s. "
            "If that is wrong, save the file as CSV or JSON Lines.",
            place(path, seen.first_wrapped_line),
            "taken as quoting and removed" if quoted else "kept as part of the text",
        )
    return quoted


def _survey(lines: Iterable[tuple[int, str]], width: int) -> _Evidence:
    """Keeps no text, so a quotation mark that never closes costs no memory."""
    seen = _Evidence()
    opened_on = 0
    spans = doubled = opened_in_whole_row = False
    for number, line in lines:
        if not opened_on and not line.isspace():
            seen.rows += 1
        if '"' not in line:
            continue
        cells = line.rstrip("\r\n").split("\t")
        for cell in cells:
            if opened_on:
                spans = True
            elif cell.startswith('"'):
                cell = cell[1:]
                opened_on, spans, doubled = number, False, False
                opened_in_whole_row = len(cells) == width
            else:
                seen.bare += '"' in cell
                continue
            unpaired = cell.replace('""', "")
            doubled = doubled or len(unpaired) < len(cell)
            if '"' not in unpaired:
                continue
            if unpaired.index('"') < len(unpaired) - 1:
                seen.malformed += 1
            elif spans and not (opened_in_whole_row and len(cells) == width):
                seen.spanning += 1
            elif doubled:
                seen.doubled += 1
            elif spans:
                seen.first_doubtful_line = seen.first_doubtful_line or opened_on
            else:
                seen.wrapped += 1
                seen.wrapped_with_comma += "," in cell
                seen.first_wrapped_line = seen.first_wrapped_line or number
            opened_on = 0
        if abs(seen.lead_of_quoted) >= _DECISIVE_LEAD:
            return seen
    seen.malformed += opened_on > 0
    return seen
