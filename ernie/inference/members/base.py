"""What a blend needs of a member, and the documents that it hands to all of them at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from ernie.inference.loop import Engine
from ernie.inference.predictor import Predictor
from ernie.options import LoadOptions
from ernie.tasks import Example
from ernie.weights.tensor_files import Tensors
from reader.terms import Words

Feature = TypeVar("Feature")


class Batch:
    """Some documents, and their features. Each feature is computed once, however many members ask for it."""

    def __init__(self, examples: Sequence[Example], explained: bool = False) -> None:
        self.examples = examples
        self.explained = explained  # passages will be asked for too, so a member should keep character offsets
        self._features: dict[Hashable, Any] = {}

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, rows: np.ndarray) -> "Batch":
        return Batch([self.examples[row] for row in rows], self.explained)

    def part(self, rows: np.ndarray) -> "Batch":
        """Those documents, with what encoders have read of them."""
        part = self[rows]
        part._features = {
            name: [own[row] for row in rows] for name, own in self._features.items() if isinstance(name, Member)
        }
        return part

    def feature(self, name: Hashable, compute: Callable[[], Feature]) -> Feature:
        if name not in self._features:
            self._features[name] = compute()
        return self._features[name]

    @cached_property
    def words(self) -> Words:
        return Words.of(self.examples)

    @cached_property
    def passages(self) -> list[np.ndarray]:
        """For each document [passages, 2], their first and last characters."""
        return [self.words.passage_offsets(index, example.text) for index, example in enumerate(self.examples)]


class Member(ABC):
    """A trained model, as it is stored and served. A document's scores depend on that document alone."""

    kind: ClassVar[str]  # its key in MEMBERS

    @abstractmethod
    def decision_function(self, batch: Batch) -> np.ndarray:
        """[documents, K]: a score for each label, or one number. The blend sets their scale.

        For fields it is [values, 1], with a row for each value that was proposed for each document.
        """

    def passage_scores(self, batch: Batch) -> list[np.ndarray] | None:
        """For each document [passages, K], from which the evidence is chosen. None if it cannot point to passages."""
        return None

    def vectors(self, batch: Batch) -> np.ndarray:
        """[documents, H], if its candidate came with vectors."""
        raise NotImplementedError

    @property
    def by_passage(self) -> bool:
        """Whether it learnt to score a document as its strongest passages, and so knows best where they are."""
        return False

    @abstractmethod
    def save(self, folder: Path) -> tuple[dict[str, Any], Tensors]:
        """Its settings as JSON values, and its arrays. It makes `folder` only if it has further files."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, settings: dict[str, Any], tensors: Tensors, options: LoadOptions) -> "Member":
        """The inverse of `save`."""

    @property
    def encoders(self) -> list[Predictor]:
        """Those that it runs, for the server to schedule."""
        return []

    def with_engines(self, engine_for: Callable[[Predictor], Engine]) -> "Member":
        """The same member, with another engine for each of its encoders."""
        return self
