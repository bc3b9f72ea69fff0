"""CoNLL files, and rows with a text and character spans, or with tokens and tags.

An example's label is its spans. Where the file gives words, `extra` has their ranges, and entities keep to them.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ernie.tasks.base import Example
from ernie.tasks.files import (
    TABLE_SUFFIXES,
    Row,
    as_text,
    examples_of,
    field_of,
    id_in,
    is_table,
    lines_of,
    plain_documents,
    rows_of,
    text_in,
)
from ernie.tasks.token_labelling.tags import Span, in_characters, is_tag
from ernie.tasks.tokens import join_words
from reader.records import ReadOptions, place
from reader.tables.cells import label_text
from reader.tables.source import suffix_of
from tokenization.errors import InputError

DOCUMENT_MARKER = "-DOCSTART-"
TEXTS = ("@text", "text", "content", "sentence", "utterance")
LABELS = ("@label", "spans", "entities", "slots", "tags", "ner_tags", "labels", "label")
NAMES = ("tokens", "words", *LABELS[1:])

Sentence = list[tuple[str, str | None, str]]  # word, tag, place


def read_spans(path: str, options: ReadOptions, labelled: bool | None, limit: int | None) -> Iterator[Example]:
    if _is_conll(path, options):
        return examples_of(_conll_documents(path, options), tagged_words, path, options, labelled, limit)
    if labelled is False and not is_table(path, options, NAMES):
        return plain_documents(path, options, limit)
    rows = rows_of(path, options, labelled, NAMES)
    convert = partial(spans_in_row, labelled=labelled is not False)
    return examples_of(rows, convert, path, options, labelled, limit, "Add it, or write [] for no entities")


def spans_in_row(row: Row, number: int, where: str, labelled: bool = True, names: tuple[str, ...] = LABELS) -> Example:
    """Tags go with the row's tokens, and spans with its text."""
    label, words = field_of(row, *names) if labelled else None, field_of(row, "@text", "tokens", "words")
    has_tags = isinstance(label, list) and any(isinstance(one, str) for one in label)
    if isinstance(words, list) and (has_tags or "@text" in row or field_of(row, *TEXTS) is None):
        return tagged_words([aligned(words, label, where)], number, where)._replace(id=id_in(row, number))
    text = text_in(row, where, *TEXTS, "~text")
    return Example(id_in(row, number), text, None, None if label is None else _spans(label, text, where), where)


def aligned(words: list[Any], tags: Any, where: str) -> Sentence:
    if tags is not None and (not isinstance(tags, list) or len(tags) != len(words)):
        raise InputError(f"{where}: there are {len(words)} words, but not as many tags. Give each word one.")
    return [
        (as_text(word, "tokens", where), str(tags[index]) if tags else None, where) for index, word in enumerate(words)
    ]


def tagged_words(sentences: list[Sentence], number: int, where: str) -> Example:
    lines: list[str] = []
    words: list[list[int]] = []
    spans: list[Span] = []
    labelled = any(tag is not None for sentence in sentences for _, tag, _ in sentence)
    for sentence in filter(None, sentences):
        line, ranges = join_words([word for word, _, _ in sentence], words[-1][1] + 1 if words else 0)
        lines.append(line)
        words += ranges
        for word, tag, own_place in sentence if labelled else ():
            if not is_tag(tag or ""):
                raise InputError(f"{own_place}: {word[:40]!r} has the tag {tag!r}. Use O, or such as B-PER and I-PER.")
        spans += in_characters([tag or "O" for _, tag, _ in sentence], ranges)
    return Example(number, as_text("\n".join(lines), "tokens", where), None, spans if labelled else None, where, words)


def _spans(listed: Any, text: str, where: str) -> list[Span]:
    try:
        triples = [
            (one["start"], one["end"], one.get("label") or one["type"]) if isinstance(one, dict) else one
            for one in listed
        ]
        spans: list[Span] = sorted([int(start), int(end), label_text(str(label))] for start, end, label in triples)
    except (KeyError, TypeError, ValueError):
        raise InputError(f'{where}: write the spans as [{{"start": 0, "end": 5, "label": "PER"}}].') from None
    reached = 0
    for span in spans:
        piece = text[span[0] : span[1]]
        if not (reached <= span[0] and span[1] <= len(text) and piece.strip()):
            raise InputError(
                f"{where}: the span {span} is empty, overlaps another or lies outside the text. Correct it."
            )
        reached = span[1]
        span[:2] = span[0] + len(piece) - len(piece.lstrip()), span[0] + len(piece.rstrip())  # no token has the spaces
    return spans


def _is_conll(path: str, options: ReadOptions) -> bool:
    """By its ending, or else if most of its first lines end in a tag."""
    suffix = suffix_of(Path(path))
    if path == "-" or Path(path).is_dir() or (suffix in TABLE_SUFFIXES and suffix != ".tsv"):
        return False
    head = list(islice(filter(None, map(_cells, lines_of(path, options))), 20))
    tagged = sum(cells[0] == DOCUMENT_MARKER or (is_tag(cells[-1]) and 1 < len(cells) <= 4) for cells in head)
    return suffix in (".conll", ".bio", ".bmes", ".iob") or tagged > max(1, 0.7 * len(head))


def _cells(line: str) -> list[str]:
    """Where tabs part the columns, a word may hold spaces."""
    cells = [cell.strip() for cell in line.split("\t") if cell.strip()]
    return cells if len(cells) > 1 and is_tag(cells[-1]) and DOCUMENT_MARKER not in line else line.split()


def _conll_documents(path: str, options: ReadOptions) -> Iterator[tuple[list[Sentence], str]]:
    """The word comes first on its line and the tag last. Without document markers, each sentence is a document."""
    sentences: list[Sentence] = [[]]
    marked = False
    for number, line in enumerate(lines_of(path, options), 1):
        cells = _cells(line)
        if cells and cells[0] != DOCUMENT_MARKER:
            if not (line[0].isspace() and len(cells) == 1 and is_tag(cells[0])):  # a tagged space is no word
                sentences[-1].append((cells[0], cells[-1] if len(cells) > 1 else None, place(path, number)))
            continue
        marked = marked or bool(cells)
        if sentences[0] and (cells or not marked):
            yield sentences, sentences[0][0][2]
            sentences = [[]]
        elif sentences[-1]:
            sentences.append([])
    if sentences[0]:
        yield sentences, sentences[0][0][2]
