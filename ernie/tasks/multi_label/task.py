"""Any number of labels for a document or a pair, each accepted above a threshold that the dev set tunes."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.tasks.base import Document, Example, Output, Prediction, Result, Task
from ernie.tasks.labelling import KEPT_LABELS, LabellingTask, in_scope
from ernie.tasks.multi_label.reading import one_hot_error, read_labelled
from ernie.tasks.numerics import best_cut, f_score, logarithm, sigmoid
from ernie.tasks.whole_text import new_pooling, segment_logits, segment_targets
from reader.batches import SegmentBatch
from reader.labels import infer_labels, read_label_map
from reader.records import ReadOptions
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

log = logging.getLogger(__name__)

MAX_BIAS = -4.0  # of a new head under `max`: a long document's many segments must not add up to a yes
MIN_POSITIVES = 5  # a label with fewer in the dev set takes the common threshold, as its own would fit noise


@dataclass(frozen=True)
class MultiLabel(LabellingTask):
    name = "multi_label"
    main_metric = "micro_f1"
    score_name = "F1 per document"
    flags = ("label_map_config", "combine", "target_precision", "hierarchy_separator")
    tuned_fields = ("thresholds", "temperature", "acceptance")

    labels: list[str]
    pooling: str
    pairs: bool
    thresholds: list[float]
    combine: str = "mean"  # how the segments' scores become one

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[MultiLabel, bool]:
        _refuse_hierarchy(options)
        names, pairs = {name for example in examples for name in example.label}, examples[0].text_b is not None
        if all(example.label == ["0", "1"] for example in examples):  # as [1, 0] and [0, 1] both read
            raise one_hot_error(examples[0].place)
        fixed = read_label_map(options.label_map_config) if options.label_map_config else None
        if options.combine == "attention":
            raise InputError("--combine attention: multi_label learns none. Use mean, length or max.")
        if isinstance(trained, cls) and (fixed == trained.labels if fixed else names <= set(trained.labels)):
            task, head_fits = replace(trained, pairs=pairs, acceptance=None, outputs_vectors=False), True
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
        _refuse_hierarchy(options)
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
        ids, chances, gold = self._cells(examples, answers)
        common = _threshold(gold, chances) if gold.any() else 0.5
        order = np.argsort(ids, kind="stable")
        by_label = np.split(order, np.searchsorted(ids[order], np.arange(1, len(self.labels))))
        own = [_threshold(gold[at], chances[at]) if gold[at].sum() >= MIN_POSITIVES else common for at in by_label]
        if len(ids) < len(answers) * len(self.labels):  # nothing is known below what abridged answers kept
            floor = max(sorted(answer["probabilities"].values())[-KEPT_LABELS] for answer in answers)
            own = [max(one, floor) for one in own]
        task = replace(self, thresholds=own)
        return task, list(map(task.restated, answers))

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.segment_heads import YesNoHead

        bias = MAX_BIAS if self.takes_maximum else 0.0
        return YesNoHead(config, len(self.labels), self.pooling, bias, self.outputs_vectors)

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

    def target(self, document: Document) -> np.ndarray:
        return self.targets([document.example])[0]

    @property
    def takes_maximum(self) -> bool:
        return self.combine == "max"

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return {"yes": segment_targets(inputs, batch, np.float32)}

    @property
    def label_names(self) -> list[str]:
        return self.labels

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return sigmoid(scores)

    def scores_for(self, expected: np.ndarray) -> np.ndarray:
        return logarithm(expected) - logarithm(1 - expected)

    def with_threshold(self, expected: np.ndarray, targets: np.ndarray) -> MultiLabel:
        """Between the best cut, which is noisy, and half of its F1, which is best where probabilities are exact."""
        gold, chances = targets.ravel() >= 0.5, expected.ravel()
        cut = _threshold(gold, chances)
        score = f_score(int((gold & (chances >= cut)).sum()), int((chances >= cut).sum()), gold.sum())
        return replace(self, thresholds=[float(cut + score / 2) / 2] * len(self.labels))

    def losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, scores) - targets * scores).sum(1, dtype=np.float64)

    def scores(self, scored: Sequence[Output]) -> np.ndarray:
        logits = segment_logits(scored)
        if self.takes_maximum:
            return np.logaddexp.reduce(logits) / self.temperature
        widths = [one.segment.width for one in scored] if self.combine == "length" else None
        yes, no = (np.average(sigmoid(side), axis=0, weights=widths) for side in (logits, -logits))
        return (logarithm(yes) - logarithm(no)) / self.temperature

    def prediction(self, scores: np.ndarray) -> Prediction:
        return self._answer(sigmoid(scores))

    def given(self, scores: np.ndarray) -> np.ndarray:
        return sigmoid(scores) >= self.thresholds

    def margins(self, scores: np.ndarray) -> np.ndarray:
        return np.abs(scores - self.scores_for(np.array(self.thresholds))).min(1)

    def predicted(self, answer: Prediction) -> list[str]:
        return answer["labels"]

    def tally(self, example: Example, answer: Prediction) -> tuple[float, ...]:
        expected, found = self._expected(example), set(answer["labels"])
        return len(expected & found), len(found), len(expected)

    def main_score(self, total: np.ndarray) -> np.ndarray:
        right, found, expected = total
        return 2 * right / np.maximum(found + expected, 1)

    def explain_scores(self, answer: Prediction, scores: np.ndarray) -> Prediction:
        """The segment's own labels, and its highest probability."""
        chances = sigmoid(scores)
        return {"labels": self._answer(chances)["labels"], "score": float(chances.max())}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        answers = list(map(self.restated, answers))
        pairs = [(self._expected(one), set(answer["labels"])) for one, answer in zip(examples, answers, strict=True)]
        right = Counter(name for expected, found in pairs for name in expected & found)
        expected, found = (Counter(name for pair in pairs for name in pair[side]) for side in (0, 1))
        _, chances, gold = self._cells(examples, answers)
        scores = {
            "micro_f1": float(f_score(right.total(), found.total(), expected.total())),
            "macro_f1": fmean(f_score(right[name], found[name], expected[name]) for name in {*self.labels, *expected}),
            "exact_match": fmean(one == other for one, other in pairs),
            "loss": float(-np.log(np.maximum(np.where(gold, chances, 1 - chances), 1e-12)).mean()),
        }
        return scores | self._acceptance_metrics(examples, answers) | self._scope_metrics(answers)

    def judge(self, example: Example, answer: Prediction) -> Result:
        expected, found = self._expected(example), set(answer["labels"])
        score = 1.0 if expected == found else f_score(len(expected & found), len(found), len(expected))
        worst = max(abs(chance - (name in expected)) for name, chance in answer["probabilities"].items())
        return Result(", ".join(sorted(expected)) or "none", ", ".join(sorted(found)) or "none", score, worst)

    def restated(self, answer: Prediction) -> Prediction:
        chances, places = answer["probabilities"], self._places
        labels = sorted(
            (name for name in chances if chances[name] >= self.thresholds[places[name]]), key=places.__getitem__
        )
        return self._with_acceptance(answer | {"labels": labels})

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.labels)}

    def _expected(self, example: Example) -> set[str]:
        """With those that the model lacks."""
        return {*self.known_labels(example), *(name for name in example.label if self.label_set.find(name) is None)}

    def _cells(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> tuple[np.ndarray, ...]:
        """For every probability in the answers: its label's id, itself, and whether that label is true."""
        ids, chances, gold = [], [], []
        for example, answer in zip(examples, answers, strict=True):
            ids.append(np.fromiter(map(self._places.__getitem__, answer["probabilities"]), np.int32))
            chances.append(np.fromiter(answer["probabilities"].values(), float))
            gold.append(np.isin(ids[-1], self._ids(example)))
        return np.concatenate(ids), np.concatenate(chances), np.concatenate(gold)

    def _answer(self, chances: np.ndarray) -> Prediction:
        labels = [self.labels[index] for index in np.flatnonzero(chances >= self.thresholds)]
        return self._with_acceptance(
            {"labels": labels, "probabilities": dict(zip(self.labels, chances.tolist(), strict=True))}
        )

    def _with_acceptance(self, answer: Prediction) -> Prediction:
        if not self.acceptance:
            return answer
        chances, least = answer["probabilities"], self.acceptance["thresholds"]
        marks = {name: in_scope(answer) and chances[name] >= least[self._places[name]] for name in answer["labels"]}
        return answer | {"accepted": marks}


def _refuse_hierarchy(options: TrainOptions) -> None:
    if options.hierarchy_separator:
        raise InputError(
            "--hierarchy_separator is for one label a document, and this task is multi_label. Leave the flag out, and "
            "list a label's parents as labels too. If each cell is one path, give --task classification and "
            "--label_separator none."
        )


def _threshold(gold: np.ndarray, chances: np.ndarray) -> float:
    """The one with the highest F1."""
    return best_cut(chances, lambda order: np.cumsum(gold[order]) / (np.arange(1, len(gold) + 1) + gold.sum()), 0.5)
