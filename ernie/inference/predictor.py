"""A trained model, ready to answer: what `ernie.load` returns."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ernie.inference.export.engines import find_export, open_export
from ernie.inference.loop import Engine, answer
from ernie.inference.unread import Unread
from ernie.models.families import family_of
from ernie.models.loading import load_weights
from ernie.options import LoadOptions
from ernie.runtime import choose_device
from ernie.runtime.half import half_type
from ernie.tasks import Example, Prediction
from ernie.tasks.base import documents_of, example_of_row
from ernie.tasks.spec import ModelSpec, overrides_in, resolve, tokenizer_of, trained_task
from ernie.tasks.whole_text import WholeTextTask
from ernie.weights.tensor_files import Tensors
from reader.column_types import Column
from reader.corpus import Corpus, chunks
from reader.given_rows import rows_of
from reader.records import ReadOptions
from reader.tables.table import listing
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.inference.paddle_engine import PaddleEngine

log = logging.getLogger(__name__)

CHUNK_CHARACTERS = 1 << 17  # enough documents to fill batches; memory does not grow with the input
CHUNK_SCORES = 1 << 18  # documents x labels
TASKS_WITH_OWN_ROWS = ("multiple_choice", "span_qa")  # their `example_of` reads a mapping


class BasePredictor(ABC):
    """One encoder or a blend."""

    @property
    @abstractmethod
    def task(self) -> Any: ...

    @property
    @abstractmethod
    def columns(self) -> dict[str, str]:
        """Those that training was told to use, by flag name."""

    @property
    @abstractmethod
    def encoders(self) -> list["Predictor"]: ...

    @abstractmethod
    def with_engines(self, engine_for: Callable[["Predictor"], Engine]) -> "BasePredictor":
        """The same model, with another engine for each encoder."""

    @abstractmethod
    def _answers(self, chunks: Iterator[list[Example]], explain: bool) -> Iterator[Prediction]: ...

    def predict(
        self, texts: Iterable[Any], batch_size: int | None = None, explain: bool = False, top_k: int | None = None
    ) -> list[Prediction]:
        """One answer for each text, pair or row, in order. Its `id` is its position, unless a row has its own."""
        if isinstance(texts, str | Mapping):  # iterating would not give texts
            raise InputError(f"predict takes a list of texts, not a {type(texts).__name__}. Use predict([text]).")
        items = rows_of(texts) if hasattr(texts, "columns") else texts
        examples = [self.example_of(item, index) for index, item in enumerate(items)]
        return list(self.stream(examples, batch_size, explain, top_k))

    def example_of(self, item: Any, index: int) -> Example:
        """From a text, a pair of texts, or a row: a mapping of column names to cells."""
        if isinstance(item, Mapping) and self.task.name not in TASKS_WITH_OWN_ROWS:
            example = example_of_row(item, index, self.columns)
            texts = example.text if example.text_b is None else (example.text, example.text_b)
            return self.task.example_of(texts, index)._replace(id=example.id, place=example.place, cells=example.cells)
        return self.task.example_of(item, index)

    @property
    def feature_columns(self) -> list[str]:
        """The names of the further columns that every row must have."""
        return ReadOptions(preferred=self.columns).features

    @property
    def column_types(self) -> Sequence[Column]:
        """Those of the further columns, if a member of a blend reads them."""
        members = getattr(self, "members", {}).values()
        return next((member.column_types for member in members if hasattr(member, "column_types")), ())

    def read(self, path: str, options: ReadOptions, labelled: bool, limit: int | None = None) -> Iterator[Example]:
        """A file's examples, from the columns that training was told to use where the file has them."""
        return self.task.read(path, self.reading(options), labelled, limit)

    def reading(self, options: ReadOptions) -> ReadOptions:
        """Those options, with the columns that it was trained with and their types."""
        checks = {column.name: column.value for column in self.column_types}
        return replace(options, preferred=self.columns, cell_checks=checks)

    def stream(
        self,
        examples: Iterable[Example],
        batch_size: int | None = None,
        explain: bool = False,
        top_k: int | None = None,
    ) -> Iterator[Prediction]:
        if top_k is not None and top_k < 1:
            raise InputError(f"top_k is {top_k}. It must be at least 1.")
        most = max(1, CHUNK_SCORES // max(1, len(getattr(self.task, "labels", ()))))
        checked = map(self._checked, examples)
        for found in self._answers(chunks(checked, CHUNK_CHARACTERS, min(batch_size or most, most)), explain):
            yield _likeliest(found, top_k, self.task.name) if top_k else found

    def _checked(self, example: Example) -> Example:
        if example.cells is None and self.columns.get("feature_columns"):
            raise InputError(
                f"{example.place}: the model needs the column(s) {listing(self.feature_columns)} too, and this is "
                'only a text. Give rows, such as {"text": "...", '
                f'"{self.feature_columns[0]}": ...}}.'
            )
        self.task.check(example._replace(label=None) if isinstance(self.task, WholeTextTask) else example)
        return example


@dataclass(frozen=True)
class Predictor(BasePredictor):
    spec: ModelSpec[Any]
    engine: Engine

    @property
    def task(self) -> Any:
        return self.spec.task

    @property
    def columns(self) -> dict[str, str]:
        return self.spec.columns

    @property
    def encoders(self) -> list["Predictor"]:
        return [self]

    def with_engines(self, engine_for: Callable[["Predictor"], Engine]) -> "Predictor":
        return replace(self, engine=engine_for(self))

    def _answers(self, chunks: Iterator[list[Example]], explain: bool) -> Iterator[Prediction]:
        spec, unread, total = self.spec, 0, 0
        for chunk in chunks:
            corpus = Corpus.tokenize(chunk, spec.tokenizer, offsets=explain or spec.task.needs_offsets)
            unread, total = unread + spec.segmenter.unread(corpus), total + len(corpus.tokens)
            yield from answer(spec, self.engine, documents_of(chunk, corpus, range(len(chunk))), explain)
        Unread(spec.segmenter, unread, total).report()


def load_predictor(options: LoadOptions, int8_by_default: bool = False) -> Predictor:
    if not options.model:
        raise InputError("No model was chosen. Give --model, such as output/imdb/best.")
    if export := find_export(options.model):
        return Predictor(*open_export(export, options))
    weights = load_weights(options.model, overrides_in(options))
    task = trained_task(weights)
    if task is None:
        raise InputError(f"{options.model}: these weights have no trained head. Fine-tune them with `ernie train`.")
    if not task.fine_tuned:
        log.warning("%s is pretrained but not fine-tuned, so all that it does is fill in [MASK].", options.model)
    spec = resolve(weights, tokenizer_of(weights, options.model), task, options)
    engine, by_default = open_engine(spec, weights.tensors, options), int8_by_default and not options.use_amp
    engine.use_int8(by_default if options.int8 is None else options.int8, warn=bool(options.int8))
    return Predictor(spec, engine)


def open_engine(spec: ModelSpec, tensors: Tensors, options: LoadOptions) -> "PaddleEngine":
    device = choose_device(options.device, options.use_cuda)
    half = half_type(options.use_amp, options.amp_dtype, device, family_of(spec.config).largest_product)
    from ernie.inference.paddle_engine import PaddleEngine  # these import Paddle
    from ernie.models.nn.model import Model

    model = Model(spec)
    model.load_trained(tensors, options.model)
    return PaddleEngine(model, options.max_batch_tokens, half)


def _likeliest(found: Prediction, count: int, task: str) -> Prediction:
    if not isinstance(found.get("probabilities"), dict):
        raise InputError(f"--top_k: a {task} model gives no probabilities for labels. Leave it out.")
    return found | {"probabilities": dict(sorted(found["probabilities"].items(), key=lambda pair: -pair[1])[:count])}
