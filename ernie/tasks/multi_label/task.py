"""Any number of labels for a document or a pair, each accepted above a threshold that the dev set tunes."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.tasks.base import Document, Example, Output, Prediction, Result, Task
from ernie.tasks.multi_label.reading import one_hot_error, read_labelled
from ernie.tasks.numerics import best_cut, f_score, logarithm, sigmoid
from ernie.tasks.whole_text import WholeTextTask, new_pooling, segment_logits, segment_targets
from reader.batches import SegmentBatch
from reader.labels import LabelSet, infer_labels, read_label_map
from reader.records import ReadOptions
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

log = logging.getLogger(__name__)

MAX_BIAS = -4.0  # of a new head under `max`: a long document's many segments must not add up to a yes
MIN_POSITIVES = 5  # a label with fewer in the dev set takes the common threshold, as its own would fit noise


@dataclass(frozen=True)
class MultiLabel(WholeTextTask):
    name = "multi_label"
    main_metric = "micro_f1"
    score_name = "F1 per document"
    flags = ("label_map_config", "combine")
    tuned_fields = ("thresholds",)

    labels: list[str]
    pooling: str
    pairs: bool
    thresholds: list[float]
    combine: str = "mean"  # how the segments' scores become one

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[MultiLabel, bool]:
        names, pairs = {name for example in examples for name in example.label}, examples[0].text_b is not None
        if all(example.label == ["0", "1"] for example in examples):  # as [1, 0] and [0, 1] both read
            raise one_hot_error(examples[0].place)
        fixed = read_label_map(options.label_map_config) if options.label_map_config else None
        if options.combine == "attention":
            raise InputError("--combine attention: multi_label learns none. Use mean, length or max.")
        if isinstance(trained, cls) and (fixed == trained.labels if fixed else names <= set(trained.labels)):
            task, head_fits = replace(trained, pairs=pairs), True
        else:
            labels = fixed or infer_labels(names)
            task, head_fits = cls(labels, new_pooling(config), pairs, [0.5] * len(labels)), False
        if options.combine not in (None, task.combine):
            task = replace(task, combine=str(options.combine), thresholds=[0.5] * len(task.labels))
        if task.takes_maximum and not (options.dev_set or options.dev_fraction):
            log.warning(
                "--combine max: there is no dev set to choose the labels' thresholds on, so they stay as they are (0.5 "
                "for a new head), and rare labels may never be given. Hold some documents out with --dev_fraction 0.1."
            )
        return task, head_fits

    def checked_against(self, options: TrainOptions) -> MultiLabel:
        if options.label_map_config and read_label_map(options.label_map_config) != self.labels:
            raise InputError(
                f"--label_map_config disagrees with the model's labels ({', '.join(self.labels[:10])}). Leave it out."
            )
        if options.combine not in (None, self.combine):
            raise InputError(
                f"--combine {options.combine}: the model's thresholds were chosen for {self.combine}. Train with the "
                "flag, or leave it out."
            )
        return self

    def tuned(self, examples: Sequence[Example], answers: list[Prediction]) -> tuple[Task, list[Prediction]]:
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

        return YesNoHead(config, len(self.labels), self.pooling, MAX_BIAS if self.takes_maximum else 0.0)

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        return read_labelled(path, options, labelled, limit)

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

    @property
    def takes_maximum(self) -> bool:
        return self.combine == "max"

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return {"yes": segment_targets(inputs, batch, np.float32)}

    @property
    def label_names(self) -> list[str]:
        return self.labels

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        return np.array(list(map(self._flags, examples)), np.float32)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return sigmoid(scores)

    def scores_for(self, expected: np.ndarray) -> np.ndarray:
        return logarithm(expected) - logarithm(1 - expected)

    def with_threshold(self, expected: np.ndarray, targets: np.ndarray) -> MultiLabel:
        """Between the best cut, which is noisy, and half of its F1, which is best where probabilities are exact."""
        gold, chances = targets.ravel() > 0, expected.ravel()
        cut = _threshold(gold, chances)
        score = f_score(int((gold & (chances >= cut)).sum()), int((chances >= cut).sum()), gold.sum())
        return replace(self, thresholds=[float(cut + score / 2) / 2] * len(self.labels))

    def losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, scores) - targets * scores).sum(1, dtype=np.float64)

    def scores(self, scored: Sequence[Output]) -> np.ndarray:
        logits = segment_logits(scored)
        if self.takes_maximum:
            return np.logaddexp.reduce(logits)
        widths = [one.segment.width for one in scored] if self.combine == "length" else None
        yes, no = (np.average(sigmoid(side), axis=0, weights=widths) for side in (logits, -logits))
        return logarithm(yes) - logarithm(no)

    def prediction(self, scores: np.ndarray) -> Prediction:
        return self._answer(sigmoid(scores))

    def predicted(self, answer: Prediction) -> list[str]:
        return answer["labels"]

    def tally(self, example: Example, answer: Prediction) -> tuple[float, ...]:
        expected, found = self._flags(example), self._chances([answer])[0] >= self.thresholds
        return (expected & found).sum(), found.sum(), expected.sum()

    def main_score(self, total: np.ndarray) -> np.ndarray:
        right, found, expected = total
        return 2 * right / np.maximum(found + expected, 1)

    def explain_scores(self, answer: Prediction, scores: np.ndarray) -> Prediction:
        """The segment's own labels, and its highest probability."""
        chances = sigmoid(scores)
        return {"labels": self._answer(chances)["labels"], "score": float(chances.max())}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        gold, chances = np.array(list(map(self._flags, examples))), self._chances(answers)
        found = chances >= self.thresholds
        counts = np.array([(gold & found).sum(0), found.sum(0), gold.sum(0)])  # [3, labels]
        return {
            "micro_f1": float(f_score(*counts.sum(1))),
            "macro_f1": float(np.mean([f_score(*column) for column in counts.T])),
            "exact_match": float((gold == found).all(1).mean()),
            "loss": float(-np.log(np.maximum(np.where(gold, chances, 1 - chances), 1e-12)).mean()),
        }

    def judge(self, example: Example, answer: Prediction) -> Result:
        gold = self._flags(example)
        expected, found = {self.labels[index] for index in np.flatnonzero(gold)}, set(answer["labels"])
        score = 1.0 if expected == found else f_score(len(expected & found), len(found), len(expected))
        worst = float(np.abs(self._chances([answer])[0] - gold).max())
        return Result(", ".join(sorted(expected)) or "none", ", ".join(sorted(found)) or "none", score, worst)

    @cached_property
    def _label_set(self) -> LabelSet:
        return LabelSet(self.labels)

    def _flags(self, example: Example) -> np.ndarray:
        flags = np.zeros(len(self.labels), bool)
        flags[[self._label_set.index(name, example.place) for name in example.label]] = True
        return flags

    def _chances(self, answers: Sequence[Prediction]) -> np.ndarray:
        return np.array([[answer["probabilities"][name] for name in self.labels] for answer in answers])

    def _answer(self, chances: np.ndarray) -> Prediction:
        return {
            "labels": [self.labels[index] for index in np.flatnonzero(chances >= self.thresholds)],
            "probabilities": dict(zip(self.labels, chances.tolist(), strict=True)),
        }


def _threshold(gold: np.ndarray, chances: np.ndarray) -> float:
    """The one with the highest F1."""
    return best_cut(chances, lambda order: np.cumsum(gold[order]) / (np.arange(1, len(gold) + 1) + gold.sum()), 0.5)
