"""One label for a document or a pair. Every segment is scored, and the scores are combined."""

from __future__ import annotations

import logging
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks.base import Context, Document, Example, Output, Prediction, Result, Task
from ernie.tasks.classification.class_weights import class_weights
from ernie.tasks.classification.combining import combined
from ernie.tasks.labelling import LabellingTask, in_scope
from ernie.tasks.numerics import log_softmax, logarithm, softmax
from ernie.tasks.whole_text import new_pooling, segment_targets
from reader.batches import SegmentBatch
from reader.labels import infer_labels, read_label_map
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Classification(LabellingTask):
    name = "classification"
    main_metric = "accuracy"
    flags = ("num_labels", "label_map_config", "class_weights", "combine", "target_precision")
    tuned_fields = ("temperature", "acceptance")

    labels: list[str]
    pooling: str  # a segment's feature: "pooler" on [CLS], or the "mean" of its positions
    pairs: bool | None = None
    class_weights: list[float] | None = None  # of each label's loss
    combine: str = "mean"  # how the segments' scores become one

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
        return self.restated({"label": self.labels[int(probabilities.argmax())], "probabilities": chances})

    def restated(self, answer: Prediction) -> Prediction:
        if not self.acceptance:
            return answer
        is_sure = answer["probabilities"][answer["label"]] >= self.acceptance["thresholds"][0]
        return answer | {"accepted": is_sure and in_scope(answer)}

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
        expected, found = next(iter(self.known_labels(example)), example.label), answer["label"]
        return Result(expected, found, float(expected == found), answer["probabilities"][found])

    @property
    def classes(self) -> list[str]:
        return self.labels

    def _index(self, example: Example) -> int:
        return self.label_set.index(example.label, example.place)

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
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
        return {name: float(score) for name, score in scores.items()} | self._decision_metrics(examples, answers)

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
