"""One label for a document or a pair. Every segment is scored, and the scores are combined."""

from __future__ import annotations

import logging
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks.base import Context, Document, Example, Output, Prediction, Result, Task
from ernie.tasks.classification.class_weights import class_weights
from ernie.tasks.classification.combining import combined
from ernie.tasks.classification.hierarchy import Hierarchy, describe_levels
from ernie.tasks.classification.paths import PathSet, Separator, reading_paths, spelt_alike
from ernie.tasks.labelling import LabellingTask, in_scope
from ernie.tasks.numerics import log_softmax, logarithm, softmax
from ernie.tasks.whole_text import new_pooling, segment_targets
from reader.batches import SegmentBatch
from reader.labels import LabelSet, infer_labels, read_label_map
from reader.records import ReadOptions
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Classification(LabellingTask):
    name = "classification"
    main_metric = "accuracy"
    flags = ("num_labels", "label_map_config", "class_weights", "combine", "target_precision", "hierarchy_separator")
    tuned_fields = ("temperature", "acceptance")

    labels: list[str]
    pooling: str  # a segment's feature: "pooler" on [CLS], or the "mean" of its positions
    pairs: bool | None = None
    class_weights: list[float] | None = None  # of each label's loss
    combine: str = "mean"  # how the segments' scores become one
    hierarchy_separator: str | None = field(default=None, kw_only=True)  # with one, the labels are paths

    @cached_property
    def hierarchy(self) -> Hierarchy | None:
        return Hierarchy(self.labels, Separator(self.hierarchy_separator)) if self.hierarchy_separator else None

    @cached_property
    def label_set(self) -> LabelSet:
        return PathSet(self.labels, self.hierarchy.separator) if self.hierarchy else LabelSet(self.labels)

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        if labelled is False or not (given := options.preferred.get("hierarchy_separator")):
            return super().read(path, options, labelled, limit)
        separator = Separator(given)
        return spelt_alike(super().read(path, reading_paths(options, separator), labelled, limit), separator)

    @classmethod
    def of_foreign_head(cls, weights: Weights) -> Classification | None:
        bias = weights.tensors.get("head.classifier.bias")
        if bias is None or len(bias) < 2:  # one output is a regression
            return None
        return cls(weights.labels or _numbered(len(bias)), "pooler")

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[Classification, bool]:
        cells = {example.label for example in examples}
        pairs = examples[0].text_b is not None
        fixed = _fixed_labels(cells, options)
        if isinstance(trained, cls) and (kept := _labels_that_keep_head(trained.labels, fixed, cells)):
            task, head_fits = cls(kept, trained.pooling, pairs, combine=options.combine or trained.combine), True
            task = replace(task, temperature=trained.temperature)
        else:
            labels = fixed or infer_labels(cells)
            combine = options.combine or ("mean" if pairs or family_of(config).keeps_release_defaults else "attention")
            task, head_fits = cls(labels, new_pooling(config), pairs, combine=combine), False
        task = replace(task, hierarchy_separator=options.hierarchy_separator)
        if task.hierarchy:
            task.hierarchy.check()
        elif head_fits and (earlier := getattr(trained, "hierarchy_separator", None)):
            log.warning("The model's labels were paths. To keep them so, give --hierarchy_separator %r.", earlier)
        if options.class_weights:
            weights = class_weights(options.class_weights, task.label_set, [task._index(one) for one in examples])
            task = replace(task, class_weights=weights)
        return task, head_fits

    def checked_against(self, options: TrainOptions) -> Classification:
        fixed = read_label_map(options.label_map_config) if options.label_map_config else self.labels
        labels = _labels_that_keep_head(self.labels, fixed, set())
        if labels is None or options.num_labels not in (None, len(labels)):
            raise InputError(
                f"--num_labels or --label_map_config disagrees with the model's {len(self.labels)} labels "
                f"({', '.join(self.labels[:10])}). Leave the flag out."
            )
        if options.combine == "attention" and self.combine != "attention":
            raise InputError(
                "--combine attention: this model has not learned any. Train with the flag, or leave it out."
            )
        if options.hierarchy_separator not in (None, self.hierarchy_separator):
            raise InputError(
                f"--hierarchy_separator {options.hierarchy_separator!r}: the model was not trained with it. Train with "
                "the flag, or leave it out."
            )
        return replace(self, labels=labels, combine=options.combine or self.combine)

    @classmethod
    def stratum(cls, example: Example) -> str:
        return example.label

    def inputs(self, document: Document, context: Context) -> list[Document]:
        if not context.training:
            return [document]
        label = self._index(document.example)
        return [document._replace(target=label, weight=self.class_weights[label] if self.class_weights else 1.0)]

    @property
    def takes_maximum(self) -> bool:
        return self.combine == "max"

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return {"labels": segment_targets(inputs, batch, np.int64)}

    @property
    def label_names(self) -> list[str]:
        return self.labels

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores)

    def scores_for(self, expected: np.ndarray) -> np.ndarray:
        return logarithm(expected)

    def losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -(targets * log_softmax(scores)).sum(1)

    def scores(self, scored: Sequence[Output]) -> np.ndarray:
        return logarithm(combined(self.combine, scored)) / self.temperature

    def prediction(self, scores: np.ndarray) -> Prediction:
        probabilities = softmax(scores)
        chances = dict(zip(self.labels, probabilities.tolist(), strict=True))
        label = self.labels[int(probabilities.argmax())]
        path = {"path": self.hierarchy.path(label, probabilities)} if self.hierarchy else {}
        return self.restated({"label": label, "probabilities": chances, **path})

    def given(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(1)[:, None] == np.arange(len(self.labels))

    def margins(self, scores: np.ndarray) -> np.ndarray:
        second, first = np.partition(scores, -2, 1)[:, -2:].T
        return first - second

    def restated(self, answer: Prediction) -> Prediction:
        if not self.acceptance:
            return answer
        judged = self._judged(answer)
        if not self.hierarchy:
            return judged
        path = self.hierarchy.marked(judged, self.acceptance["levels"])
        if "accepted" not in answer:  # it goes before the path
            del judged["path"]
        return judged | {"path": path}

    def _judged(self, answer: Prediction) -> Prediction:
        """With whether its whole label is accepted."""
        assert self.acceptance
        least = self.acceptance["thresholds"][self._threshold_of[answer["label"]]]
        return answer | {"accepted": in_scope(answer) and answer["probabilities"][answer["label"]] >= least}

    @cached_property
    def _threshold_of(self) -> dict[str, int]:
        """One for each depth. Easy labels near the top would otherwise hide that a deeper level misses the target."""
        return {name: len(self.hierarchy.parts(name)) - 1 if self.hierarchy else 0 for name in self.labels}

    def accepting(
        self,
        precision: float,
        examples: Sequence[Example],
        answers: Sequence[Prediction],
        groups: np.ndarray | None = None,
        as_served: Sequence[Prediction] | None = None,
    ) -> LabellingTask:
        task = super().accepting(precision, examples, answers, groups, as_served)
        if not self.hierarchy:
            return task
        assert isinstance(task, Classification) and task.acceptance
        own, served = (list(map(task._judged, found)) for found in (answers, as_served or answers))
        groups = np.arange(len(examples)) if groups is None else groups
        levels = self.hierarchy.fitted_levels(precision, list(map(self._expected, examples)), own, groups, served)
        return replace(task, acceptance=task.acceptance | {"levels": levels})

    def announce_acceptance(self) -> None:
        if self.acceptance and any(one["coverage"] for one in self.acceptance.get("levels", ())):
            log.info("%s", describe_levels(self.acceptance))
        else:
            super().announce_acceptance()

    def table_row(self, answer: Prediction) -> Prediction:
        return answer | {"path": self.hierarchy.columns(answer["path"])} if self.hierarchy else answer

    def predicted(self, answer: Prediction) -> list[str]:
        return [answer["label"]]

    def tally(self, example: Example, answer: Prediction) -> tuple[float, ...]:
        return self.judge(example, answer).score, 1

    def main_score(self, total: np.ndarray) -> np.ndarray:
        right, documents = total
        return right / documents

    def explain_scores(self, answer: Prediction, scores: np.ndarray) -> Prediction:
        """The segment's own label, and its probability for the document's."""
        probabilities = softmax(scores)
        score = float(probabilities[self.labels.index(answer["label"])])
        return {"label": self.labels[int(probabilities.argmax())], "score": score}

    def judge(self, example: Example, answer: Prediction) -> Result:
        expected, found = self._expected(example), answer["label"]
        return Result(expected, found, float(expected == found), answer["probabilities"][found])

    @property
    def classes(self) -> list[str]:
        return self.labels

    def _expected(self, example: Example) -> str:
        """Under this task's name for it, if it has one."""
        return next(iter(self.known_labels(example)), example.label)

    def _index(self, example: Example) -> int:
        return self.label_set.index(example.label, example.place)

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, Any]:
        from sklearn.metrics import accuracy_score, f1_score  # slow to import, and prediction needs neither

        results = list(map(self.judge, examples, answers))
        ids: dict[str, int] = defaultdict(count().__next__)
        targets, predicted = [ids[one.expected] for one in results], [ids[one.found] for one in results]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            scores = {
                "accuracy": accuracy_score(targets, predicted),
                "macro_f1": f1_score(targets, predicted, average="macro", zero_division=0),
            }
            if len(self.labels) == 2:  # of the second label
                scores["f1"] = f1_score(
                    targets, predicted, labels=[ids[self.labels[1]]], average="macro", zero_division=0
                )
        chances = [answer["probabilities"].get(one.expected, 0) for one, answer in zip(results, answers, strict=True)]
        scores["loss"] = -np.log(np.maximum(chances, 1e-12)).mean()
        metrics: dict[str, Any] = {name: float(score) for name, score in scores.items()}
        metrics |= self._acceptance_metrics(examples, answers)
        if self.hierarchy:
            expected = [one.expected for one in results]
            metrics["levels"] = self.hierarchy.metrics(expected, answers, decides=bool(self.acceptance))
        return metrics | self._scope_metrics(answers)

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.classification.head import AttentionHead
        from ernie.tasks.segment_heads import ClassifierHead

        if self.combine == "attention":
            return AttentionHead(config, len(self.labels), self.pooling)
        return ClassifierHead(config, len(self.labels), self.pooling, outputs_vectors=self.outputs_vectors)


def _numbered(number: int) -> list[str]:
    return [str(index) for index in range(number)]


def _fixed_labels(cells: set[str], options: TrainOptions) -> list[str] | None:
    """The labels that the flags dictate, if they do."""
    number = options.num_labels
    if options.label_map_config:
        labels, source = read_label_map(options.label_map_config), options.label_map_config
    elif number is None:
        return None
    elif number > 1 and cells <= set(_numbered(number)):
        return _numbered(number)
    else:
        labels, source = infer_labels(cells), str(options.train_set)
    if number not in (None, len(labels)):
        raise InputError(
            f"--num_labels {number}: {source} has {len(labels)} labels ({', '.join(labels[:10])}). "
            "Correct the flag or leave it out."
        )
    return labels


def _labels_that_keep_head(trained: list[str], fixed: list[str] | None, cells: set[str]) -> list[str] | None:
    """The names under which a trained head goes on learning, or None if the data asks something else."""
    ids = _numbered(len(trained))
    if fixed is None and cells <= set(trained):
        if absent := [name for name in trained if name not in cells]:
            log.warning("The head keeps labels that the data lacks: %s. --num_labels starts a new one.", absent[:10])
        return trained
    wanted = fixed or infer_labels(cells)
    if wanted == trained:
        return trained
    if wanted == ids and not any(name.isdigit() for name in trained):
        names = trained
    elif trained == ids and len(wanted) == len(ids):
        names = wanted
    else:
        return None
    log.info(
        "Labels and numbers are matched in order: %s.", ", ".join(map("=".join, zip(ids[:10], names, strict=False)))
    )
    return names
