"""CoNLL files: a word and its tag on each line, among any other columns, and a blank line after each sentence."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ernie.tasks.files import TABLE_SUFFIXES, head_of, lines_of
from ernie.tasks.token_labelling.tags import is_tag
from reader.records import ReadOptions, place
from reader.tables import Problem
from reader.tables.source import suffix_of
from tokenization.errors import InputError

log = logging.getLogger(__name__)

DOCUMENT_MARKER = "-DOCSTART-"
_LINES_SEARCHED = 1000
_COMMENT = re.compile(r"# ?[\w. ]+ = |# newdoc|# newpar")
_NUMBER = re.compile(r"\d+([-.]\d+)?")

Sentence = list[tuple[str, str | None, str]]  # word, tag, place


class _Layout(NamedTuple):
    width: int
    word: int
    tag: int | None


def is_conll(path: str, options: ReadOptions) -> bool:
    """By its ending, or else by the tags on its first lines."""
    suffix = suffix_of(Path(path))
    if path == "-" or Path(path).is_dir() or (suffix in TABLE_SUFFIXES and suffix != ".tsv"):
        return False
    head = [cells for _, cells in _numbered_cells(head_of(path, options, _LINES_SEARCHED)) if cells][:20]
    tagged = sum(cells[0] == DOCUMENT_MARKER or (is_tag(cells[-1]) and 1 < len(cells) <= 4) for cells in head)
    words = [cells for cells in head if cells[0] != DOCUMENT_MARKER]
    in_columns = len(words) > 2 and len(set(map(len, words))) == 1 and bool(_tag_columns(words))
    named = suffix in (".conll", ".conllu", ".bio", ".bmes", ".iob", ".iob2")
    return named or tagged > max(1, 0.7 * len(head)) or (in_columns and any(map(is_tag, words[0])))


def conll_documents(path: str, options: ReadOptions) -> Iterator[tuple[list[Sentence] | Problem, str]]:
    """Without document markers, each sentence is a document."""
    head = head_of(path, options, _LINES_SEARCHED)
    layout, joins = _layout(path, options, head), not _is_label_studios(path, options, head)
    sentences: list[Sentence] = [[]]
    problem: tuple[Problem, str] | None = None
    marked, documents = False, 0
    for number, cells in _numbered_cells(lines_of(path, options)):
        if cells and DOCUMENT_MARKER not in cells:
            where = place(path, number)
            if (word := _word(cells, layout)) is None:
                cause = f"the line has {len(cells)} columns, but most have {layout.width}"
                problem = problem or (Problem(cause, "Put tabs between the columns if a word holds spaces"), where)
            sentences[-1].append((*(word or ("", None)), where))
            continue
        marked = joins and (marked or bool(cells))
        if sentences[0] and (cells or not marked):
            yield problem or (sentences, sentences[0][0][2])
            sentences, problem, documents = [[]], None, documents + 1
        elif sentences[-1]:
            sentences.append([])
    if not documents and (count := sum(map(bool, sentences))) > 1:
        log.warning(
            "%s: its one %s marker makes one document of all %d sentences. Without it, each would be a document.",
            path, DOCUMENT_MARKER, count,
        )  # fmt: skip
    if sentences[0]:
        yield problem or (sentences, sentences[0][0][2])


def _numbered_cells(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Without comments, which stand before a sentence. Where tabs part the columns, a word may hold spaces."""
    between = True
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.split("\t") if cell.strip()]
        tagged = len(cells) > 1 and any(map(is_tag, cells))
        cells = cells if tagged and DOCUMENT_MARKER not in line else line.split()
        if between and not tagged and cells[:1] and cells[0][0] == "#" and _is_comment(line, cells):
            continue
        if not (len(cells) == 1 and line[0].isspace() and is_tag(cells[0])):  # a tagged space is no word
            between = not cells or DOCUMENT_MARKER in cells
            yield number, cells


def _is_comment(line: str, cells: list[str]) -> bool:
    """The word may be # too."""
    return bool(_COMMENT.match(line)) or (cells[0] == "#" and len(cells) > 2 and not any(map(is_tag, cells)))


def _tag_columns(rows: list[list[str]]) -> list[int]:
    return [index for index, cells in enumerate(zip(*rows, strict=True)) if sum(map(is_tag, cells)) > 0.7 * len(cells)]


def _layout(path: str, options: ReadOptions, head: list[str]) -> _Layout:
    lines = [[] if DOCUMENT_MARKER in cells else cells for _, cells in _numbered_cells(head)]
    [(width, _)] = Counter(map(len, filter(None, lines))).most_common(1) or [(1, 0)]
    sentences = [[cells for cells in group if len(cells) == width] for _, group in groupby(lines, bool)]
    tags = _tag_columns([cells for sentence in sentences for cells in sentence]) if width > 1 else []
    tag = _position(path, "label", options.label_column, options, width)
    if tag is None and width > 1:
        tag = tags[-1] if tags else width - 1
        if len(tags) > 1:
            log.warning(
                "%s: columns %s hold tags, counting from 0. Column %d is read; choose another with --label_column.",
                path, " and ".join(map(str, tags)), tag,
            )  # fmt: skip
    word = _position(path, "text", options.text_column, options, width)
    if word is None:
        word = next((index for index in range(width) if index not in tags and _holds_words(sentences, index)), 0)
        if word:
            log.info("%s: the words are read from column %d, counting from 0. Else give --text_column.", path, word)
    return _Layout(width, word, None if tag == word else tag)


def _holds_words(sentences: list[list[list[str]]], index: int) -> bool:
    """Unlike a counter or an offset, and unlike the name of the sentence or document."""
    columns = [[cells[index] for cells in sentence] for sentence in sentences if sentence]
    if max(map(len, columns), default=0) < 2:
        return True
    numbers = all(_NUMBER.fullmatch(cell) for column in columns for cell in column)
    return not numbers and any(len(set(column)) > 1 for column in columns)


def _position(path: str, role: str, given: str | None, options: ReadOptions, width: int) -> int | None:
    """A flag that gives a name is meant for another file."""
    name = given or options.columns().get(role, "")
    if given and given.isdecimal() and int(given) >= width:
        raise InputError(f"{path}: --{role}_column {given}, but the columns run from 0 to {width - 1}. Correct it.")
    return int(name) if name.isdecimal() and int(name) < width else None


def _word(cells: list[str], layout: _Layout) -> tuple[str, str | None] | None:
    if len(cells) == layout.width:
        return cells[layout.word], None if layout.tag is None else cells[layout.tag]
    if len(cells) < layout.width and (layout.word, layout.tag) == (0, layout.width - 1):
        return cells[0], cells[-1] if len(cells) > 1 else None
    return None


def _is_label_studios(path: str, options: ReadOptions, head: list[str]) -> bool:
    """Its export has one marker, at the top, though each of its blocks is a document."""
    rows = [cells for line in head if (cells := line.split())]
    if rows[:1] != [[DOCUMENT_MARKER, "-X-", "O"]] or any(cells[-3:-1] != ["-X-", "_"] for cells in rows[1:]):
        return False
    return sum(DOCUMENT_MARKER in line for line in lines_of(path, options, quietly=True)) == 1
