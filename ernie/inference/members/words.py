"""A linear model on words, as a member of a blend."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ernie.inference.members.base import Batch, Member
from ernie.linear.word_model import WordModel
from ernie.options import LoadOptions
from ernie.weights.tensor_files import Tensors


@dataclass(frozen=True)
class WordMember(Member):
    kind = "words"

    model: WordModel

    def decision_function(self, batch: Batch) -> np.ndarray:
        return self.model.scores(batch.words)

    def passage_scores(self, batch: Batch) -> list[np.ndarray]:
        passages = batch.words.passages
        return np.split(self.model.span_scores(batch.words, passages), passages.bounds[1:-1])

    @property
    def by_passage(self) -> bool:
        return self.model.by_passage

    def save(self, folder: Path) -> tuple[dict[str, Any], Tensors]:
        return {}, self.model.tensors()

    @classmethod
    def load(cls, folder: Path, settings: dict[str, Any], tensors: Tensors, options: LoadOptions) -> "WordMember":
        return cls(WordModel.of_tensors(tensors))
