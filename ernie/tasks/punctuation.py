"""Restores punctuation and capitals. Any well-written text is its own training data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.tasks.base import Document, Example, Output, Prediction, Result, Task
from ernie.tasks.files import plain_documents
from ernie.tasks.numerics import f_score, softmax
from ernie.tasks.tokens import UNSPACED, collect, join_words, tag_targets, tokens_within
from ernie.tasks.whole_text import check_pairing
from reader.batches import SegmentBatch
from reader.records import ReadOptions
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

MARKS = ",.?!;:，。？！；：、"
CASES = ("lower", "capital", "upper")
_CLOSERS = "\"')\\]”’）》」"
# A Chinese character, or a run of anything else that is no space; then its marks, and a closing quotation mark.
_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\s{UNSPACED}{MARKS}]|[,.?!;:]+(?=[^\s{UNSPACED}{MARKS}{_CLOSERS}]))+")
_AFTER = re.compile(rf"(?:[ \t]*([{MARKS}])(?:[{MARKS}])*(?![^\W{UNSPACED}](?<=[,.?!;:].))([{_CLOSERS}]*))?")


@dataclass(frozen=True)
class Punctuation(Task):
    """An example's text is the bare words in lower case, and `extra` has each one's range and spelling as given."""

    name = "punctuation"
    main_metric = "f1"
    score_name = "F1 per document"
    needs_offsets = per_token = True

    marks: list[str]  # the first is "", for none. A tag is a mark and a case, and stands on a word's last token

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[Punctuation, bool]:
        marks = sorted({"", *(mark for example in examples for mark in example.label["marks"])})
        if marks == [""]:
            raise InputError(f"{options.train_set}: the text has no punctuation to learn from. Use text that has.")
        return (trained, True) if isinstance(trained, cls) and set(marks) <= set(trained.marks) else (cls(marks), False)

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.token_heads import TaggerHead

        return TaggerHead(config, len(self.marks) * len(CASES))

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        return (_stripped(example, labelled is not False) for example in plain_documents(path, options, limit))

    def example_of(self, item: Any, index: int) -> Example:
        return _stripped(super().example_of(item, index), labelled=False)

    def check(self, example: Example) -> None:
        check_pairing(example, pairs=False)

    def target(self, document: Document) -> np.ndarray:
        label, tags = document.example.label, np.full(len(document.tokens[0]), -1)
        for token, mark, case in zip(_last_tokens(document), label["marks"], label["cases"], strict=True):
            if token is not None:
                tags[token] = self.marks.index(mark) * len(CASES) + case
        return tags

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return tag_targets([one.target for one in inputs], batch)

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        logits, was_read = collect(scored, "tag_logits", len(document.tokens[0]))
        chances = softmax(logits).reshape(len(logits), len(self.marks), len(CASES))
        marks, cases, words = [], [], []
        lasts = _last_tokens(document)
        for token, following, (_, _, word) in zip(lasts, [*lasts[1:], None], document.example.extra, strict=False):
            known = token is not None and token != following and was_read[token]
            marks.append(self.marks[int(chances[token].sum(1).argmax())] if known else "")
            cases.append(int(chances[token].sum(0).argmax()) if known else 0)
            words.append(_recased(word, cases[-1]) + marks[-1])
        return {"text": join_words(words)[0], "bare": document.example.text, "marks": marks, "cases": cases}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        """F1 over all marks, and for each. Always choosing the majority tag, no mark, would score 0."""
        (gold, found), (gold_cases, found_cases) = (
            [np.array([value for one in side for value in one[key]]) for side in ([e.label for e in examples], answers)]
            for key in ("marks", "cases")
        )
        scores = {"f1": _f1(gold, found, gold != "", found != "")}
        scores |= {f"f1 {mark}": _f1(gold, found, gold == mark, found == mark) for mark in self.marks[1:]}
        return scores | {"capitals_f1": _f1(gold_cases, found_cases, gold_cases > 0, found_cases > 0)}

    def judge(self, example: Example, answer: Prediction) -> Result:
        label = example.label
        right = label["marks"] == answer["marks"]
        score = 1.0 if right else self.metrics([example], [answer])["f1"]
        words = [word + mark for (_, _, word), mark in zip(example.extra[:80], label["marks"], strict=False)]
        expected = join_words(words)[0]
        return Result(expected, answer["text"][: len(expected) + 10], score, 1 - score)


def _stripped(example: Example, labelled: bool) -> Example:
    words, marks, position = [], [], 0
    while found := _WORD.search(example.text, position):
        after = _AFTER.match(example.text, found.end())
        assert after is not None
        words.append(found[0] + (after[2] or ""))
        marks.append(after[1] or "")
        position = after.end()
    text, ranges = join_words([word.lower() for word in words])
    label = {"marks": marks, "cases": list(map(_case, words))} if labelled else None
    return example._replace(
        text=text, label=label, extra=[[*span, word] for span, word in zip(ranges, words, strict=True)]
    )


def _case(word: str) -> int:
    letters = [letter for letter in word if letter.isalpha()]
    if len(letters) > 1 and word.isupper():
        return CASES.index("upper")
    return int(bool(letters) and letters[0].isupper())


def _recased(word: str, case: int) -> str:
    """A word that came with capitals keeps them."""
    if word != word.lower() or CASES[case] == "lower":
        return word
    return (
        word.upper() if CASES[case] == "upper" else re.sub(r"[^\W\d_]", lambda first: first[0].upper(), word, count=1)
    )


def _last_tokens(document: Document) -> list[int | None]:
    assert document.offsets is not None
    spans = (tokens_within(document.offsets[0], start, end) for start, end, _ in document.example.extra)
    return [tokens[-1] if tokens else None for tokens in spans]


def _f1(gold: np.ndarray, found: np.ndarray, in_gold: np.ndarray, in_found: np.ndarray) -> float:
    return float(f_score(np.sum(in_gold & (gold == found)), np.sum(in_found), np.sum(in_gold)))
