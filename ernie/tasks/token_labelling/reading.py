"""CoNLL files, and rows with a text and character spans, or with tokens and tags.

An example's label is its spans. Where the file gives words, `extra` has their ranges, and entities keep to them.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ernie.tasks.base import Example
from ernie.tasks.files import Row, as_text, examples_of, field_of, id_in, is_table, plain_documents, rows_of, text_in
from ernie.tasks.offsets import Mention, OffsetCheck
from ernie.tasks.token_labelling.conll import Sentence, conll_documents, is_conll
from ernie.tasks.token_labelling.tags import Span, in_characters, is_tag
from ernie.tasks.tokens import join_words
from reader.label_cells import only_label
from reader.records import ReadOptions
from reader.tables import Problem
from reader.tables.cells import BadCell, label_text
from tokenization.errors import InputError

TEXTS = ("@text", "text", "content", "sentence", "utterance")
LABELS = ("@label", "spans", "entities", "slots", "tags", "ner_tags", "labels", "label")
NAMES = ("tokens", "words", *LABELS[1:])
# What annotation tools call the parts of a span.
_STARTS, _ENDS = ("start", "start_offset", "begin"), ("end", "end_offset")
_KINDS = ("label", "type", "labels", "entity", "tag")


def read_spans(path: str, options: ReadOptions, labelled: bool | None, limit: int | None) -> Iterator[Example]:
    if is_conll(path, options):
        yield from examples_of(conll_documents(path, options), tagged_words, path, options, labelled, limit)
    elif labelled is False and not is_table(path, options, NAMES):
        yield from plain_documents(path, options, limit)
    else:
        rows, offsets = rows_of(path, options, labelled, NAMES), OffsetCheck(options.span_offsets)
        convert = partial(spans_in_row, labelled=labelled is not False, names=(*LABELS, "annotations"), offsets=offsets)
        yield from examples_of(rows, convert, path, options, labelled, limit, "Add it, or write [] for no entities")
        offsets.finish()


def spans_in_row(
    row: Row,
    number: int,
    where: str,
    labelled: bool = True,
    names: tuple[str, ...] = LABELS,
    offsets: OffsetCheck | None = None,
) -> Example:
    """Tags go with the row's tokens, and spans with its text."""
    label, words = field_of(row, *names) if labelled else None, field_of(row, "@text", "tokens", "words")
    if isinstance(label, Problem):
        raise InputError(f"{where}: the label {label.cause}. {label.remedy}.")
    has_tags = isinstance(label, list) and any(isinstance(one, str) for one in label)
    if isinstance(words, list) and (has_tags or "@text" in row or field_of(row, *TEXTS) is None):
        return tagged_words([aligned(words, label, where)], number, where)._replace(id=id_in(row, number))
    text = text_in(row, where, *TEXTS, "~text", "data")  # the last is older doccano's
    spans = None if label is None else _spans(label, text, where, offsets or OffsetCheck())
    return Example(id_in(row, number), text, None, spans, where)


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


def _spans(listed: Any, text: str, where: str, offsets: OffsetCheck) -> list[Span]:
    try:
        given = list(map(_span, listed))
    except (BadCell, TypeError, ValueError):
        raise InputError(
            f'{where}: write the spans as [{{"start": 0, "end": 5, "label": "PER"}}], each with one label.'
        ) from None
    ranges = offsets.ranges(text, [mention for mention, _ in given], where)
    spans: list[Span] = sorted([*found, label] for found, (_, label) in zip(ranges, given, strict=True))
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


def _span(given: Any) -> tuple[Mention, str]:
    """From an object, or from a start, an end and a label."""
    if isinstance(given, dict):
        start, end, label, text = [
            next((given[key] for key in keys if given.get(key) not in (None, "")), None)
            for keys in (_STARTS, _ENDS, _KINDS, ("text", "mention"))
        ]
    else:
        (start, end, label), text = given, None
    mention = Mention(int(label_text(start)), int(label_text(end)), text if isinstance(text, str) else None)
    return mention, only_label(label if isinstance(label, list) else [label])
