"""What the tasks that give one answer for a whole text, or pair of texts, have in common."""

from collections.abc import Sequence

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.tasks.base import Document, Example, Output, Task
from reader.batches import SegmentBatch
from tokenization.errors import InputError


class WholeTextTask(Task):
    pairs: bool | None  # whether it was trained on pairs; None if another program trained it

    @property
    def labels_one_text(self) -> bool:
        return self.pairs is False

    def check(self, example: Example) -> None:
        check_pairing(example, self.pairs)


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
