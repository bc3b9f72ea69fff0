"""Any number of labels for a document or a pair, each accepted above a threshold that the dev set tunes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ernie.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.tasks.base import Answer, Document, Example, Passage, Scored, Task, Verdict
from ernie.tasks.literals import literal_in
from ernie.tasks.numerics import best_cut, f_score, sigmoid
from ernie.tasks.whole_text import WholeTextTask, new_pooling, segment_logits, segment_targets
from reader.batches import SegmentBatch
from reader.labels import LabelSet, infer_labels, read_label_map
from reader.records import ReadOptions, place, read_records
from reader.tables.cells import label_text
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

MIN_POSITIVES = 5  # a label with fewer in the dev set takes the common threshold, as its own would fit noise
_SEPARATOR = "[,;|，；]"


@dataclass(frozen=True)
class MultiLabel(WholeTextTask):
    name = "multi_label"
    main_metric = "micro_f1"
    score_name = "F1 per document"
    flags = ("label_map_config",)
    tuned_fields = ("thresholds",)

    labels: list[str]
    pooling: str
    pairs: bool
    thresholds: list[float]

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[MultiLabel, bool]:
        names, pairs = {name for example in examples for name in example.label}, examples[0].text_b is not None
        if all(example.label == ["0", "1"] for example in examples):  # as [1, 0] and [0, 1] both read
            raise _one_hot(examples[0].place)
        fixed = read_label_map(options.label_map_config) if options.label_map_config else None
        if isinstance(trained, cls) and (fixed == trained.labels if fixed else names <= set(trained.labels)):
            return replace(trained, pairs=pairs), True
        labels = fixed or infer_labels(names)
        return cls(labels, new_pooling(config), pairs, [0.5] * len(labels)), False

    def checked_against(self, options: TrainOptions) -> MultiLabel:
        if options.label_map_config and read_label_map(options.label_map_config) != self.labels:
            raise InputError(
                f"--label_map_config disagrees with the model's labels ({', '.join(self.labels[:10])}). Leave it out."
            )
        return self

    def tuned(self, examples: Sequence[Example], answers: list[Answer]) -> tuple[Task, list[Answer]]:
        gold, chances = np.array(list(map(self._flags, examples))), self._chances(answers)
        common = _threshold(gold.ravel(), chances.ravel()) if gold.any() else 0.5
        own = [
            _threshold(*pair) if pair[0].sum() >= MIN_POSITIVES else common
            for pair in zip(gold.T, chances.T, strict=True)
        ]
        task = replace(self, thresholds=own)
        return task, [answer | task._answer(row) for answer, row in zip(answers, chances, strict=True)]

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.segment_heads import YesNoHead

        return YesNoHead(config, len(self.labels), self.pooling)

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        for record in read_records(path, options, labelled=labelled, limit=limit, empty_labels=True):
            where = place(path, record.line)
            names = None if record.label is None else _names_in(record.label, where)
            yield Example(record.id, record.text, record.text_b, names, where)

    @classmethod
    def stratum(cls, example: Example) -> str:
        return "|".join(example.label)

    @classmethod
    def labels_in(cls, example: Example) -> list[str]:
        return example.label

    def check(self, example: Example) -> None:
        super().check(example)
        if example.label is not None:
            self._flags(example)

    def target(self, document: Document) -> np.ndarray:
        return self._flags(document.example)

    def batch_targets(self, passages: Sequence[Passage], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return {"yes": segment_targets(passages, batch, np.float32)}

    def decode(self, document: Document, passages: Sequence[Passage], scored: Sequence[Scored]) -> Answer:
        return self._answer(sigmoid(segment_logits(scored)).mean(0))

    def explain(self, answer: Answer, scored: Scored) -> Answer:
        """The segment's own labels, and its highest probability."""
        chances = sigmoid(scored.outputs["logits"])
        return {"labels": self._answer(chances)["labels"], "score": float(chances.max())}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Answer]) -> dict[str, float]:
        gold, chances = np.array(list(map(self._flags, examples))), self._chances(answers)
        found = chances >= self.thresholds
        counts = np.array([(gold & found).sum(0), found.sum(0), gold.sum(0)])  # [3, labels]
        return {
            "micro_f1": float(f_score(*counts.sum(1))),
            "macro_f1": float(np.mean([f_score(*column) for column in counts.T])),
            "exact_match": float((gold == found).all(1).mean()),
            "loss": float(-np.log(np.maximum(np.where(gold, chances, 1 - chances), 1e-12)).mean()),
        }

    def judge(self, example: Example, answer: Answer) -> Verdict:
        gold = self._flags(example)
        expected, found = {self.labels[index] for index in np.flatnonzero(gold)}, set(answer["labels"])
        score = 1.0 if expected == found else f_score(len(expected & found), len(found), len(expected))
        worst = float(np.abs(self._chances([answer])[0] - gold).max())
        return Verdict(", ".join(sorted(expected)) or "none", ", ".join(sorted(found)) or "none", score, worst)

    @cached_property
    def _label_set(self) -> LabelSet:
        return LabelSet(self.labels)

    def _flags(self, example: Example) -> np.ndarray:
        flags = np.zeros(len(self.labels), bool)
        flags[[self._label_set.index(name, example.place) for name in example.label]] = True
        return flags

    def _chances(self, answers: Sequence[Answer]) -> np.ndarray:
        return np.array([[answer["probabilities"][name] for name in self.labels] for answer in answers])

    def _answer(self, chances: np.ndarray) -> Answer:
        return {
            "labels": [self.labels[index] for index in np.flatnonzero(chances >= self.thresholds)],
            "probabilities": dict(zip(self.labels, chances.tolist(), strict=True)),
        }


def _names_in(cell: str, where: str) -> list[str]:
    """A list as a program writes it, or names with separators. The reader joins a real list with bars."""
    if isinstance(listed := literal_in(cell), list):
        parts = listed
    elif re.fullmatch(r"\[[\d.\s]+\]", cell):  # NumPy's numbers
        parts = [number.removesuffix(".") for number in cell[1:-1].split()]
    else:
        in_brackets = re.fullmatch(rf"\[[^][]*{_SEPARATOR}[^][]*\]", cell)
        parts = re.split(_SEPARATOR, cell[1:-1] if in_brackets else cell)
    names = [name for part in parts if (name := label_text(str(part)))]
    if len(names) > 2 and set(names) <= {"0", "1"}:
        raise _one_hot(where)
    return sorted(set(names))


def _one_hot(where: str) -> InputError:
    return InputError(f"{where}: the labels are a row of 0s and 1s. List the names of those that apply instead.")


def _threshold(gold: np.ndarray, chances: np.ndarray) -> float:
    """The one with the highest F1."""
    return best_cut(chances, lambda order: np.cumsum(gold[order]) / (np.arange(1, len(gold) + 1) + gold.sum()), 0.5)
