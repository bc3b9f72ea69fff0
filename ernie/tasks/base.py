"""A task's NumPy half: its examples, targets, answers and metrics. The loops know tasks only through this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ernie.config import EncoderConfig
from ernie.options import TrainOptions
from ernie.weights import Weights
from reader.batches import Segment, SegmentBatch
from reader.records import ReadOptions, place, read_records

if TYPE_CHECKING:
    from ernie.tasks.head import Head

Answer = dict[str, Any]  # plain JSON values


class Example(NamedTuple):
    id: str | int
    text: str
    text_b: str | None
    label: Any  # as the file has it; None if it has none
    place: str  # for messages


class Scored(NamedTuple):
    """What the head gave for one segment."""

    segment: Segment
    outputs: dict[str, np.ndarray]


@dataclass(frozen=True)
class Task(ABC):
    """A task's fields are what a saved model stores of it, so they are plain JSON values."""

    name: ClassVar[str]
    main_metric: ClassVar[str]  # higher is better; it chooses the best model

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        """`labelled`: True requires labels, False ignores them, None takes them if they are there."""
        for record in read_records(path, options, labelled=labelled, limit=limit):
            yield Example(record.id, record.text, record.text_b, record.label, place(path, record.line))

    @classmethod
    @abstractmethod
    def of_foreign_head(cls, weights: Weights) -> Task | None:
        """The task of weights that another program fine-tuned, if they have this task's head."""

    @classmethod
    @abstractmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[Task, bool]:
        """The task that this data poses, and whether the head that was `trained` for another fits it."""

    def checked_against(self, options: TrainOptions) -> Task:
        """This task for scoring without training. Refuses flags that contradict it."""
        return self

    def settings(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}

    def cls_last(self, config: EncoderConfig) -> bool:
        return config.architecture == "ernie_doc"

    @abstractmethod
    def check(self, example: Example) -> None:
        """Refuse an input that this model cannot answer."""

    @abstractmethod
    def target(self, example: Example) -> Any:
        """A label in the form that `batch_targets` and `metrics` take. Refuses a wrong one."""

    @abstractmethod
    def batch_targets(self, targets: Sequence[Any], batch: SegmentBatch) -> dict[str, np.ndarray]:
        """What the head's loss takes, from the targets of all documents."""

    @abstractmethod
    def decode(self, scored: Sequence[Scored]) -> Answer:
        """One document's answer, from its segments in order."""

    @abstractmethod
    def metrics(self, targets: Sequence[Any], answers: Sequence[Answer]) -> dict[str, float]: ...

    @abstractmethod
    def build_head(self, config: EncoderConfig) -> Head: ...
