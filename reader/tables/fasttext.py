"""fastText's lines, in which each word that starts with __label__ is a label. doccano exports them too."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from reader.tables.header import ROWS_SEARCHED
from reader.tables.source import read_lines
from reader.tables.table import HeaderScore, Problem, Row, Table, listing, place

logger = logging.getLogger(__name__)

_LABEL = re.compile(r"(?<!\S)__label__(\S+)\s*")
_COMMENTS = " __comment__"  # doccano puts its annotators' remarks after the text
_OPENING = re.compile(r"\s*__label__(\S+) (?!__label__)(\S+)\s+(\S+)")  # one label, and the next two words
_BETWEEN_LABELS = re.compile(
    r"\s*(?:__label__\S+ )*?__label__(\S+(?: (?!__label__)\S+){1,4}) __label__\S+ (?!__label__)\S"
)
_FEW_WORDS = 6  # real texts of one class start with more different words than this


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
    cut = _CutLabels()
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        labels = [label.rstrip(",") for label in _LABEL.findall(line)]
        if any(re.search("[,;]|__label__", label) for label in labels):
            yield number, Problem("a label runs into what follows it", "Put a space after each label")
            continue
        if not labels:
            bare, first_bare = bare + 1, first_bare or number
        cut.add(line)
        cells: list[object] = [_LABEL.sub("", line).partition(_COMMENTS)[0].strip(), labels]
        yield number, cells
    if bare:
        logger.warning(
            "%d line(s) have no label. The first is at %s. If a text runs over several lines, export JSON Lines.",
            bare, place(path, first_bare),
        )  # fmt: skip
    if names := cut.likely_names():
        logger.warning(
            "%s: a label ends at the first space in this format, but some seem to have spaces: %s. If they do, their "
            "other words are read as text. Export JSON Lines instead.",
            path, listing(names, most=5),
        )  # fmt: skip


class _CutLabels:
    """Finds labels with spaces, which doccano writes as they are. The same few words always follow their first word."""

    def __init__(self) -> None:
        self.between: set[str] = set()
        self.first_words: dict[str, Counter[str]] = defaultdict(Counter)
        self.second_words: dict[str, set[str]] = defaultdict(set)

    def add(self, line: str) -> None:
        if found := _BETWEEN_LABELS.match(line):
            if len(self.between) < _FEW_WORDS:
                self.between.add(found[1])
        elif (found := _OPENING.match(line)) and len(self.first_words[label := found[1]]) <= _FEW_WORDS:
            self.first_words[label][found[2]] += 1
            if len(self.second_words[label]) <= _FEW_WORDS:
                self.second_words[label].add(found[3])

    def likely_names(self) -> list[str]:
        regular = {
            label: frozenset(words)
            for label, words in self.first_words.items()
            if len(words) <= _FEW_WORDS and sum(words.values()) >= max(4, 2 * len(words))
        }
        # Texts from one template start alike under every label, or a word later where the label has two words.
        if len(regular) == len(self.first_words) and len(set(regular.values())) == 1:
            regular = {}
        later = {frozenset(self.second_words[label]) for label in regular}
        cut = {f"{label} {word}" for label, words in regular.items() if words not in later for word in words}
        return sorted(self.between | cut)
