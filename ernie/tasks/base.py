"""A task's NumPy half: its examples, targets, answers and metrics. The loops know tasks only through this.

file --read--> Example --tokenize--> Document --segments, encoder, head--> Output --decode--> Prediction
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ernie.models.config import EncoderConfig
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from reader.batches import Segment, SegmentBatch
from reader.corpus import Corpus
from reader.feature_cells import Cells
from reader.given_rows import read_row
from reader.label_cells import only_label, read_classes
from reader.records import ReadOptions, Record, place, read_records
from reader.segments import Segmenter
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.tasks.head import Head

Prediction = dict[str, Any]  # plain JSON values


class Example(NamedTuple):
    id: str | int
    text: str
    text_b: str | None
    label: Any  # plain JSON values; None if the file has none
    place: str  # for messages
    extra: Any = None  # plain JSON values: whatever else of the input the task needs
    group: Hashable = None  # by --group_column
    time: float | None = None  # by --time_column
    file: str | None = None  # the path of the document's file, if it is one
    cells: Cells | None = None  # by --feature_columns

    @classmethod
    def of_record(cls, record: Record, path: str, label: Any) -> Example:
        where = place(path, record.line)
        return cls(record.id, record.text, record.text_b, label, where, file=record.file, cells=record.cells)


def example_of_row(row: Mapping[Any, object], index: int, columns: Mapping[str, str]) -> Example:
    """One of the `rows` that Python or the server was given. `columns` are by flag name, as a model keeps them."""
    found = read_row(where := f"rows[{index}]", row, columns)
    return Example(found.id or index, found.text, found.text_b, None, where, cells=found.cells)


class Document(NamedTuple):
    example: Example  # in training its texts may be emptied, unless the task `needs_offsets`
    tokens: tuple[np.ndarray, np.ndarray]  # of both texts
    offsets: tuple[np.ndarray, np.ndarray] | None  # [tokens, 2] each, character ranges
    target: Any = None  # the label, in the form that `batch_targets` takes
    weight: float = 1.0  # of its loss


def documents_of(examples: Sequence[Example], corpus: Corpus, indices: Iterable[int]) -> list[Document]:
    return [Document(examples[index], corpus.texts(index), corpus.text_offsets(index)) for index in indices]


class Context(NamedTuple):
    """Why a document is being read."""

    training: bool
    segmenter: Segmenter
    seed: tuple[int, ...]  # differs with the document and, in training, the step; never with the rank


class Output(NamedTuple):
    """What the head gave for one segment."""

    part: int  # which of the document's inputs
    segment: Segment
    outputs: dict[str, np.ndarray]


class Result(NamedTuple):
    """How one answer fared, for the report."""

    expected: str
    found: str
    score: float  # 1 is right and 0 is wrong
    confidence: float  # from 0 to 1


@dataclass(frozen=True)
class Readout(ABC):
    """What prediction needs of a task. Its fields are what a saved model stores, so they are plain JSON values."""

    name: ClassVar[str]
    needs_offsets: ClassVar[bool] = False
    per_token: ClassVar[bool] = False  # it labels spans or tokens: [CLS] comes first, and segments overlap
    head_input_names: ClassVar[tuple[str, ...]] = ()  # the keys of `head_inputs`
    fine_tuned: ClassVar[bool] = True  # False if its models are starting points for other tasks

    @property
    def labels_one_text(self) -> bool:
        """Whether one answer stands for a whole single text. Such a task learns best from short segments."""
        return False

    def settings(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}

    def shown_settings(self) -> dict[str, Any]:
        """Those for the report."""
        return self.settings()

    @abstractmethod
    def build_head(self, config: EncoderConfig) -> Head: ...

    # Input

    @classmethod
    def read(
        cls, path: str, options: ReadOptions, labelled: bool | None, limit: int | None = None
    ) -> Iterator[Example]:
        """`labelled`: True requires labels, False ignores them, None takes them if they are there."""
        if cls.name == "classification":
            records = read_classes(path, options, labelled, limit)
        else:
            records = read_records(path, options, labelled=labelled, limit=limit, parse_label=only_label)
        for record in records:
            yield Example.of_record(record, path, record.label)

    def example_of(self, item: Any, index: int) -> Example:
        """One of the `texts` that Python or the server was given."""
        where = f"texts[{index}]"
        texts = list(item) if isinstance(item, list | tuple) and len(item) == 2 else [item]
        if not all(isinstance(text, str) for text in texts):
            raise InputError(f"{where}: expected a text or a pair of texts, not {type(item).__name__}.")
        if not all(text.strip() for text in texts):
            raise InputError(f"{where}: the text is empty. Fill it in or leave it out.")
        return Example(index, texts[0], texts[1] if len(texts) == 2 else None, None, where)

    @abstractmethod
    def check(self, example: Example) -> None:
        """Refuse an input that this model cannot answer, or a label that it cannot have."""

    # Segments

    def inputs(self, document: Document, context: Context) -> list[Document]:
        """What the encoder reads of a document: itself, for most tasks. Their weights should sum to about 1."""
        return [document._replace(target=self.target(document)) if context.training else document]

    def target(self, document: Document) -> Any:
        """A label in the form that `batch_targets` takes."""
        return document.example.label

    def head_inputs(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        """[B, W] arrays of token ids or -1, which the head finds in `packed.extra`, in prediction too."""
        return {}

    # Output

    @abstractmethod
    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        """One document's answer, from its segments in order."""

    def locate(self, document: Document, scored: Output) -> Prediction:
        """A segment's characters: `start` to `end` of the text, and `start_b` to `end_b` of a second one."""
        assert document.offsets is not None
        window, ranges = scored.segment.window, {"start": 0, "end": 0}
        for suffix, offsets, span in zip(("", "_b"), document.offsets, (window[:2], window[2:]), strict=True):
            if len(own := offsets[slice(*span)]):
                ranges |= {f"start{suffix}": int(own[0, 0]), f"end{suffix}": int(own[-1, 1])}
        return ranges

    def explain(self, answer: Prediction, scored: Output) -> Prediction:
        """One segment's part in the answer. Its `score`, from 0 to 1, shades it in the report."""
        return {}

    def table_row(self, answer: Prediction) -> Prediction:
        """An answer as a row of a table shows it."""
        return answer

    def evidence(
        self, example: Example, answer: Prediction, ranges: Sequence[Prediction], scored: Sequence[Output]
    ) -> Prediction:
        """What an explained answer says of its labels' passages. `ranges` locate the segments."""
        return {}


@dataclass(frozen=True)
class Task(Readout):
    """A readout that can be trained and scored."""

    main_metric: ClassVar[str]  # it chooses the best model; higher is better, except for "loss"
    score_name: ClassVar[str] = "accuracy"  # what the mean of the results' scores is
    flags: ClassVar[tuple[str, ...]] = ()  # those of TaskOptions that have an effect on it
    tuned_fields: ClassVar[tuple[str, ...]] = ()  # those that `tuned` changes as a run goes on

    has_sparse_labels: ClassVar[bool] = False  # few tokens of a document teach it anything, so it needs many steps

    # Making one

    @classmethod
    def of_foreign_head(cls, weights: Weights) -> Task | None:
        """The task of weights that another program trained, if they have this task's head."""
        return None

    @classmethod
    @abstractmethod
    def for_training(
        cls, examples: Sequence[Example], trained: Task | None, config: EncoderConfig, options: TrainOptions
    ) -> tuple[Task, bool]:
        """The task that this data poses, and whether the head that was `trained` for another fits it."""

    def checked_against(self, options: TrainOptions) -> Task:
        """This task for scoring without training. Refuses flags that contradict it."""
        return self

    @property
    def untuned(self) -> Task:
        """This task without the calibration and the acceptance that a dev set gave it."""
        return self

    def announce_acceptance(self) -> None:
        """Logs what --target_precision leads one to expect."""

    def tuned(self, examples: Sequence[Example], answers: list[Prediction]) -> tuple[Task, list[Prediction]]:
        """This task with its thresholds fitted to the dev set, and the answers under those."""
        return self, answers

    # Training

    @property
    def takes_maximum(self) -> bool:
        """Whether a document's logits are the log-sum-exp of its segments'."""
        return False

    @classmethod
    def stratum(cls, example: Example) -> str:
        """What --dev_fraction and --stratify keep in proportion."""
        return ""

    @classmethod
    def labels_in(cls, example: Example) -> list[str]:
        """Those that --dev_fraction must leave in the training set at least once."""
        return [cls.stratum(example)]

    @abstractmethod
    def batch_targets(self, inputs: Sequence[Document], batch: SegmentBatch) -> dict[str, np.ndarray]:
        """What the head's loss takes. A segment belongs to `inputs[segment.document]`."""

    # Scoring

    def check_scored(self, name: str, examples: Sequence[Example]) -> None:
        """As `check`, for the documents of a set that is scored and not learnt from."""
        for example in examples:
            self.check(example)

    def abridged(self, example: Example, answer: Prediction) -> Prediction:
        """What is kept of an answer while a whole set is scored."""
        return answer

    @abstractmethod
    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, float]: ...

    @abstractmethod
    def judge(self, example: Example, answer: Prediction) -> Result: ...

    @property
    def label_names(self) -> list[str]:
        """Where an answer has a score for each of some labels, those labels."""
        return []

    @property
    def classes(self) -> list[str]:
        """Where every result's `expected` and `found` is one of a set of labels, that set."""
        return []
