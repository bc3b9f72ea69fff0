"""What the tasks that give one answer for a whole text, or pair of texts, have in common."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.options import TrainOptions
from ernie.tasks.base import Document, Example, Output, Prediction, Task
from ernie.tasks.evidence import Range, strongest
from reader.batches import SegmentBatch
from tokenization.errors import InputError

_ANY_ENCODER = EncoderConfig("ernie", 1, 1, 1, 1, 1, 1)  # it decides only how a head pools


class WholeTextTask(Task):
    """Its answer follows from a row of K scores: a logit for each label, or one number in standard units.

    So a bag of words or a blend can give its answers as well as an encoder's head.
    """

    pairs: bool | None  # whether it was trained on pairs; None if another program trained it

    @classmethod
    def posed_by(cls, examples: Sequence[Example], options: TrainOptions) -> "WholeTextTask":
        """The task of this data, for models that need no encoder's head."""
        task, _ = cls.for_training(examples, None, _ANY_ENCODER, options)
        assert isinstance(task, WholeTextTask)
        return task

    @property
    def labels_one_text(self) -> bool:
        return self.pairs is False

    def check(self, example: Example) -> None:
        check_pairing(example, self.pairs)

    @abstractmethod
    def targets(self, examples: Sequence[Example]) -> np.ndarray:
        """[N, K] float32, what `expected` should give."""

    @abstractmethod
    def expected(self, scores: np.ndarray) -> np.ndarray:
        """[..., K] -> [..., K]: probabilities, or the number itself."""

    @abstractmethod
    def scores_for(self, expected: np.ndarray) -> np.ndarray:
        """The inverse of `expected`."""

    def with_threshold(self, expected: np.ndarray, targets: np.ndarray) -> "WholeTextTask":
        """This task with one threshold for all labels, if it has any, chosen on calibrated held-out answers."""
        return self

    @abstractmethod
    def losses(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """[N], each document's. Its gradient is `expected(scores) - targets`."""

    @abstractmethod
    def scores(self, scored: Sequence[Output]) -> np.ndarray:
        """[K], a document's, from its segments."""

    @abstractmethod
    def prediction(self, scores: np.ndarray) -> Prediction: ...

    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        return self.prediction(self.scores(scored))

    @abstractmethod
    def tally(self, example: Example, answer: Prediction) -> tuple[float, ...]:
        """A document's part in the main metric. Tallies add up, so any resample of the documents is cheap to score."""

    @abstractmethod
    def main_score(self, total: np.ndarray) -> np.ndarray:
        """[tallies, ...] -> [...]"""

    def predicted(self, answer: Prediction) -> list[str]:
        """The labels that an answer gives."""
        return []

    @abstractmethod
    def explain_scores(self, answer: Prediction, scores: np.ndarray) -> Prediction:
        """What a segment or passage with these scores [K] says by itself."""

    def explain(self, answer: Prediction, scored: Output) -> Prediction:
        return self.explain_scores(answer, scored.outputs["logits"])

    def evidence(
        self, example: Example, answer: Prediction, ranges: Sequence[Range], scored: Sequence[Output]
    ) -> Prediction:
        return self.evidence_from(example, answer, ranges, segment_logits(scored))

    def evidence_from(
        self, example: Example, answer: Prediction, ranges: Sequence[Range], scores: np.ndarray
    ) -> Prediction:
        """`scores` is [passages, K]."""
        if not (names := self.label_names):
            return {}
        chances = self.expected(scores)
        labels = self.predicted(answer)
        return {"evidence": {name: strongest(example.text, ranges, chances[:, names.index(name)]) for name in labels}}


def new_pooling(config: EncoderConfig) -> str:
    return family_of(config).pooling


def check_pairing(example: Example, pairs: bool | None) -> None:
    """With `pairs` None, both kinds pass."""
    if pairs and example.text_b is None:
        raise InputError(
            f"{example.place}: the model takes pairs, but this is one text. Give both; in a file, name the second "
            "with --text_b_column."
        )
    if pairs is False and example.text_b is not None:
        raise InputError(f"{example.place}: the model takes single texts, but this is a pair. Remove the second text.")


def segment_targets(inputs: Sequence[Document], batch: SegmentBatch, dtype: type) -> np.ndarray:
    """Every segment is trained on its whole document's target."""
    return np.array([inputs[segment.document].target for segment in batch.segments], dtype)


def segment_logits(scored: Sequence[Output]) -> np.ndarray:
    """[segments, outputs]"""
    return np.array([one.outputs["logits"] for one in scored], np.float64)
