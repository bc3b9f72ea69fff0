"""One of several choices, any number of them. The context is read once with each, and the best-scored choice wins."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.tasks.base import Context, Document, Example, Output, Prediction, Result, Task
from ernie.tasks.files import Row, as_text, examples_of, field_of, id_in, rows_of, text_in, whole_json
from ernie.tasks.numerics import sigmoid, softmax
from ernie.tasks.whole_text import new_pooling, segment_logits, segment_targets
from reader.batches import SegmentBatch
from reader.records import ReadOptions
from reader.tables import Problem
from reader.tables.columns import column_key
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MultipleChoice(Task):
    """An example's text is the context. Its second text is the question and each choice on lines of their own, and
    `extra` has those parts."""

    name = "multiple_choice"
    main_metric = "accuracy"
    needs_offsets = True

    pooling: str

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[MultipleChoice, bool]:
        return (trained, True) if isinstance(trained, cls) else (cls(new_pooling(config)), False)

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.segment_heads import YesNoHead

        return YesNoHead(config, 1, self.pooling)

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        content = whole_json(path, options)
        is_c3 = isinstance(content, list) and bool(content) and isinstance(content[0], list)
        rows = (
            _c3_rows(content, path) if is_c3 else rows_of(path, options, labelled, ("context", "question", "choices"))
        )
        flagged = "answer" if column_key(options.label_column or "") == "answer" else "label"
        doubts: list[str] = []

        def convert(row: Row, number: int, where: str) -> Example:
            example = _example(row, number, where)
            if labelled is False:
                return example
            label, doubt = _right_choice(row, example.extra[1:], where, flagged)
            doubts.extend([where] if doubt else [])
            return example._replace(label=label)

        yield from examples_of(rows, convert, path, options, labelled, limit)
        if doubts:
            log.warning(
                "%d answer(s) are one choice's text and another's number. The first is at %s. They are taken as "
                "texts in a column named `answer`, and as numbers from 0 in any other.", len(doubts), doubts[0],
            )  # fmt: skip

    def example_of(self, item: Any, index: int) -> Example:
        if not isinstance(item, Mapping):
            raise InputError(
                f'texts[{index}]: give {{"context": "...", "question": "...", "choices": ["...", "..."]}}.'
            )
        return _example(item, index, f"texts[{index}]")

    def check(self, example: Example) -> None:
        """Reading has checked all there is."""

    def inputs(self, document: Document, context: Context) -> list[Document]:
        """Each is scored as right or wrong on its own, so that no segment waits for another choice's."""
        assert document.offsets is not None
        starts = np.cumsum([len(part) + 1 for part in document.example.extra[:-1]])
        question, *choices = np.split(document.tokens[1], np.searchsorted(document.offsets[1][:, 0], starts))
        right = document.example.label
        return [
            document._replace(
                tokens=(document.tokens[0], np.concatenate([question, choice])),
                target=[index == right],
                weight=0.5 if index == right else 0.5 / (len(choices) - 1),
            )
            for index, choice in enumerate(choices)
        ]

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return {"yes": segment_targets(inputs, batch, np.float32)}

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        logits = [segment_logits([one for one in scored if one.part == index]).mean() for index in range(len(inputs))]
        best = int(np.argmax(logits))
        return {
            "choice": best,
            "answer": document.example.extra[1 + best],
            "probabilities": softmax(np.array(logits)).tolist(),
        }

    def locate(self, document: Document, scored: Output) -> Prediction:
        ranges = super().locate(document, scored)
        return {"start": ranges["start"], "end": ranges["end"]}

    def explain(self, answer: Prediction, scored: Output) -> Prediction:
        return {"choice": scored.part, "score": float(sigmoid(scored.outputs["logits"])[0])}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        pairs = [(example.label, answer) for example, answer in zip(examples, answers, strict=True)]
        return {
            "accuracy": float(np.mean([right == answer["choice"] for right, answer in pairs])),
            "loss": float(-np.mean([math.log(max(answer["probabilities"][right], 1e-12)) for right, answer in pairs])),
        }

    def judge(self, example: Example, answer: Prediction) -> Result:
        score = float(example.label == answer["choice"])
        return Result(example.extra[1 + example.label], answer["answer"], score, max(answer["probabilities"]))


def _c3_rows(documents: list[Any], path: str) -> Iterator[tuple[Row | Problem, str]]:
    """C3 lists [lines of the context, questions, id]."""
    for number, document in enumerate(documents, 1):
        try:
            lines, questions, name = document
            rows = [{**one, "context": "\n".join(lines), "id": f"{name}-{n}"} for n, one in enumerate(questions)]
        except (TypeError, ValueError):
            yield Problem("it is not [lines, questions, id]", "Correct it"), f"{path}, document {number}"
            continue
        yield from ((row, f"{path}, document {number}, question {n}") for n, row in enumerate(rows, 1))


def _example(row: Row, number: int, where: str) -> Example:
    listed = field_of(row, "choices", "choice", "options")
    if not isinstance(listed, list) or len(listed) < 2:
        raise InputError(f"{where}: `choices` must be a list of at least two texts. Correct it.")
    choices = [as_text(choice, "choices", where) for choice in listed]
    context = text_in(row, where, "@text", "context", "text", "passage", "article", "question")
    question = text_in(row, where, "@text_b", "question") if row.get("@text_b") or row.get("question") else ""
    parts = ["" if question == context else question, *choices]
    return Example(id_in(row, number), context, "\n".join(parts), None, where, parts)


def _right_choice(row: Row, choices: list[str], where: str, flagged: str) -> tuple[int | None, bool]:
    """Its number, and whether the cell could mean another. `flagged` is what --label_column's column stands for.

    `label` counts from 0, and `answer` is the choice's text. Either may be a letter, or stand for the other.
    """
    key = next((key for key in ("@label", "label", "answer") if row.get(key) not in (None, "")), None)
    if key is None:
        return None, False
    given = as_text(row[key], key, where).strip()
    texts = {choice.strip(): index for index, choice in reversed(list(enumerate(choices)))}
    numbers = {str(index): index for index in range(len(choices))}
    letters = {chr(ord("A") + index): index for index in range(len(choices))}
    is_text = (flagged if key == "@label" else key) == "answer"
    known = letters | (numbers | texts if is_text else texts | numbers)
    if given not in known:
        raise InputError(f"{where}: {given[:40]!r} is not one of the choices. Give its text, letter or number from 0.")
    return known[given], given in texts and given in numbers and texts[given] != numbers[given]
