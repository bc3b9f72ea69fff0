"""One number for a document or a pair: the mean of its segments' numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks.base import Document, Example, Output, Prediction, Result, Task
from ernie.tasks.numerics import sigmoid
from ernie.tasks.whole_text import WholeTextTask, new_pooling, segment_logits, segment_targets
from reader.batches import SegmentBatch
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

OTHER_SCALE = 10  # in standard deviations of the values that a head was trained on


@dataclass(frozen=True)
class Regression(WholeTextTask):
    name = "regression"
    main_metric = "pearson"
    score_name = "closeness"

    pooling: str
    pairs: bool | None = None
    mean: float = 0.0  # the head works in standard units, so that one rate suits prices and ratings alike
    deviation: float = 1.0

    @classmethod
    def of_foreign_head(cls, weights: Weights) -> Regression | None:
        return cls("pooler") if len(weights.tensors.get("head.classifier.bias", ())) == 1 else None

    @classmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[Regression, bool]:
        values, pairs = np.array(list(map(_value, examples))), examples[0].text_b is not None
        if isinstance(trained, cls) and trained._suits(values):
            return replace(trained, pairs=pairs), True
        return cls(new_pooling(config), pairs, float(values.mean()), float(values.std()) or 1.0), False

    def _suits(self, values: np.ndarray) -> bool:
        """Whether they are on the scale that the head has learnt. That of another program's head is unknown."""
        if (self.mean, self.deviation) == (0, 1):
            return True
        standard = (values - self.mean) / self.deviation
        return bool(np.abs(standard).mean() < OTHER_SCALE and not 0 < standard.std() < OTHER_SCALE**-2)

    def build_head(self, config: EncoderConfig) -> Head:
        from ernie.tasks.segment_heads import RegressionHead

        return RegressionHead(config, 1, self.pooling)

    def check(self, example: Example) -> None:
        super().check(example)
        if example.label is not None:
            _value(example)

    def target(self, document: Document) -> float:
        return (_value(document.example) - self.mean) / self.deviation

    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        return {"values": segment_targets(inputs, batch, np.float32)}

    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        return ((np.array(list(map(_value, examples)))[:, None] - self.mean) / self.deviation).astype(np.float32)

    def expected(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def scores_for(self, expected: np.ndarray) -> np.ndarray:
        return expected

    def losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.square(scores - targets).sum(1, dtype=np.float64) / 2

    def scores(self, scored: Sequence[Output]) -> np.ndarray:
        return segment_logits(scored).mean(0)

    def prediction(self, scores: np.ndarray) -> Prediction:
        return {"value": float(scores[0]) * self.deviation + self.mean}

    def tally(self, example: Example, answer: Prediction) -> tuple[float, ...]:
        gold, found = ((value - self.mean) / self.deviation for value in (_value(example), answer["value"]))
        return 1, gold, found, gold * gold, found * found, gold * found

    def main_score(self, total: np.ndarray) -> np.ndarray:
        gold, found, gold_square, found_square, product = total[1:] / total[0]
        spread = (gold_square - gold**2) * (found_square - found**2)
        return np.where(spread > 1e-12, (product - gold * found) / np.sqrt(np.maximum(spread, 1e-12)), 0.0)

    def explain_scores(self, answer: Prediction, scores: np.ndarray) -> Prediction:
        return self.prediction(scores) | {"score": float(sigmoid(2 * scores)[0])}

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]:
        from scipy.stats import pearsonr, spearmanr

        gold, found = np.array(list(map(_value, examples))), np.array([answer["value"] for answer in answers])
        varies = np.ptp(gold) > 0 and np.ptp(found) > 0  # or no correlation is defined
        squared = float(np.mean((gold - found) ** 2))
        return {
            "pearson": float(pearsonr(gold, found)[0]) if varies else 0.0,
            "spearman": float(spearmanr(gold, found)[0]) if varies else 0.0,
            "rmse": math.sqrt(squared),
            "loss": squared / self.deviation**2,
        }

    def judge(self, example: Example, answer: Prediction) -> Result:
        """Closeness falls from 1 to 0 as the error grows to two standard deviations."""
        miss = min(1.0, abs(_value(example) - answer["value"]) / (2 * self.deviation))
        return Result(example.label, f"{answer['value']:.4g}", 1 - miss, miss)


def _value(example: Example) -> float:
    try:
        value = float(example.label)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(
            f"{example.place}: the label {example.label[:40]!r} is not a number. Write it as in 1234.5, or name "
            "another --label_column."
        )
    return value
