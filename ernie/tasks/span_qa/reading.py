"""SQuAD JSON (also CMRC2018's and DuReader-robust's), and rows of question, context and answers."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from ernie.tasks.base import Example
from ernie.tasks.files import IN_CONTEXT, Row, examples_of, field_of, id_in, rows_of, text_in, whole_json
from ernie.tasks.offsets import meant_place, occurrences
from ernie.tasks.tokens import inside_word
from reader.records import ReadOptions
from reader.tables import Problem
from reader.tables.cells import BadCell, label_text
from tokenization.errors import InputError

log = logging.getLogger(__name__)

ANSWERS = ("@label", "answers", "answer", "label")
NAMES = ("question", "context", "answer", "answers")


def read_questions(path: str, options: ReadOptions, labelled: bool | None, limit: int | None) -> Iterator[Example]:
    """An example's text is the question and its second text the context.

    Its label has the accepted `answers`, none if there is no answer, and the `span` of the first that can be found.
    """
    content, faults = whole_json(path, options), Counter[str]()
    first: dict[str, str] = {}
    articles = content.get("data") if isinstance(content, dict) else None
    is_squad = isinstance(articles, list) and all(isinstance(one, dict) and "paragraphs" in one for one in articles)
    items: Iterable[tuple[Row | Problem, str]] = (
        _questions(articles, path) if is_squad else rows_of(path, options, labelled, NAMES, IN_CONTEXT)
    )
    if labelled is None:  # test files list no answers at all
        items = list(items)
        labelled = any(field_of(row, *ANSWERS) for row, _ in items if not isinstance(row, Problem))

    def convert(row: Row, number: int, where: str) -> Example:
        fault = None
        if is_squad and row.get("question") == "":  # CMRC2018 has such, and its evaluation counts them
            fault = "have an empty question, and are kept"
            example = Example(id_in(row, number), "", text_in(row, where, "@text_b", "context"), None, where)
        else:
            example = question_in(row, number, where)
        label, wrong = (None, None) if labelled is False else _label(row, example.text_b or "", where)
        fault = wrong or fault
        if fault:
            faults[fault] += 1
            first.setdefault(fault, where)
        return example._replace(label=label)

    yield from examples_of(items, convert, path, options, labelled, limit, "Add it, or write [] for no answer")
    for fault, count in faults.items():
        log.warning("%d answer(s) %s. The first is at %s.", count, fault, first[fault])


def question_in(row: Row, number: int, where: str) -> Example:
    documents = field_of(row, "documents")
    if isinstance(documents, list):  # DuReader 2.0 gives whole pages, as paragraphs
        parts = (part for page in documents if isinstance(page, dict) for part in page.get("paragraphs") or ())
        row = {**row, "context": "\n".join(map(str, parts))}
    question, context = (
        text_in(row, where, "@text", "question", "query"),
        text_in(row, where, "@text_b", "context", "passage", *(() if "@label" in row else ("text",))),
    )
    return Example(id_in(row, number, "question_id"), question, context, None, where)


def _questions(articles: Any, path: str) -> list[tuple[Row, str]]:
    try:
        return [
            ({**question, "context": paragraph["context"]}, f"{path}, question {question.get('id', '')!r}")
            for article in articles
            for paragraph in article["paragraphs"]
            for question in paragraph["qas"]
        ]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: every paragraph needs a `context` and a list of `qas` ({error!r}). Correct it."
        ) from None


def _label(row: Row, context: str, where: str) -> tuple[dict[str, Any] | None, str | None]:
    """The label, and what was wrong with its offset."""
    given = field_of(row, *ANSWERS)
    cell = next((row[name] for name in ANSWERS if row.get(name) not in (None, "")), None)
    if given and isinstance(cell, str) and cell in context:  # such as [12], which is no list
        given = cell
    if isinstance(given, Problem):
        raise InputError(f"{where}: the answer {given.cause}. {given.remedy}.")
    if row.get("is_impossible") in (True, "true", "True"):
        given = []
    if given is None:
        return None, None
    try:
        if isinstance(given, dict):  # as Hugging Face's data sets have it: two lists
            texts = given["text"] if isinstance(given["text"], list) else [given["text"]]
            starts = given.get("answer_start")
            answers = list(zip(texts, starts if isinstance(starts, list) else [starts] * len(texts), strict=True))
        else:
            listed = given if isinstance(given, list) else [{"text": given, "answer_start": row.get("answer_start")}]
            answers = [
                (one["text"], one.get("answer_start", one.get("start"))) if isinstance(one, dict) else (one, None)
                for one in listed
            ]
        answers = [
            (str(text), None if start in (None, "") else int(label_text(start)))
            for text, start in answers
            if str(text).strip()
        ]
    except (BadCell, KeyError, TypeError, ValueError):
        raise InputError(f'{where}: write the answers as [{{"text": "...", "answer_start": 0}}].') from None

    label: dict[str, Any] = {"answers": [text for text, _ in answers], "span": None}
    for text, start in answers:
        if places := occurrences(text, context):
            begin, fault = _best_place(places, len(text), start, context)
            return label | {"span": [begin, begin + len(text)]}, fault
    return label, "are not in their context: they are scored, but not trained on" if answers else None


def _best_place(places: list[int], length: int, start: int | None, context: str) -> tuple[int, str | None]:
    if start is not None:
        nearest = meant_place(places, start, context)
        return nearest, None if nearest == start else "had a wrong offset, and moved to the nearest match"
    whole = [place for place in places if not (inside_word(context, place) or inside_word(context, place + length))]
    first, *others = whole or places
    return first, "have no offset and several matches, and take the first" if others else None
