"""A trained model, ready to answer: what `ernie.load` returns."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ernie.blueprint import Blueprint, draw_up, overrides_in, tokenizer_of, trained_task
from ernie.inference.loop import Engine, answer
from ernie.options import LoadOptions
from ernie.runtime import choose_device
from ernie.tasks import Answer, Example
from ernie.weights import load_weights
from reader.corpus import Corpus, chunks
from reader.records import ReadOptions
from reader.segments import Segmenter
from tokenization.errors import InputError

log = logging.getLogger(__name__)

CHUNK_CHARACTERS = 1 << 17  # enough documents to fill batches; memory does not grow with the input


@dataclass(frozen=True)
class Predictor:
    blueprint: Blueprint
    engine: Engine

    def predict(self, texts: Iterable[str | Sequence[str]], batch_size: int | None = None) -> list[Answer]:
        """One answer for each text, or pair of texts, in order. Its `id` is its position."""
        if isinstance(texts, str | Mapping) or hasattr(texts, "columns"):  # iterating would not give texts
            raise InputError(f"predict takes a list of texts, not a {type(texts).__name__}. Use predict([text]).")
        examples = [_example(index, item) for index, item in enumerate(texts)]
        return [found for _, found in self.stream(examples, batch_size)]

    def read(self, path: str, options: ReadOptions, labelled: bool, limit: int | None = None) -> Iterator[Example]:
        """A file's examples, from the columns that training was told to use where the file has them."""
        task = self.blueprint.task
        for dropped in ((), ("id_column",)):
            known: dict[str, Any] = {
                name: column for name, column in self.blueprint.columns.items()
                if name not in dropped and not getattr(options, name) and (labelled or name != "label_column")
            }  # fmt: skip
            if known and path != "-":
                preferred = replace(options, **known)
                with suppress(InputError):
                    next(task.read(path, preferred, labelled, 1))
                    return task.read(path, preferred, labelled, limit)
        return task.read(path, options, labelled, limit)

    def stream(self, examples: Iterable[Example], batch_size: int | None = None) -> Iterator[tuple[Example, Answer]]:
        blueprint = self.blueprint
        segmenter = Segmenter(blueprint.reading, blueprint.tokenizer)
        unread = total = 0
        for chunk in chunks(examples, CHUNK_CHARACTERS, batch_size):
            for example in chunk:
                blueprint.task.check(example)
            corpus = Corpus.tokenize(chunk, blueprint.tokenizer)
            unread, total = unread + segmenter.unread(corpus), total + len(corpus.tokens)
            for example, found in zip(chunk, answer(blueprint, self.engine, corpus, range(len(chunk))), strict=True):
                yield example, {"id": example.id, **found}
        if unread:
            log.warning("%s", segmenter.describe_unread(unread, total))


def load_predictor(options: LoadOptions) -> Predictor:
    if not options.model:
        raise InputError("No model was chosen. Give --model, such as output/imdb/best.")
    choose_device(options.device, options.use_cuda)
    from ernie.inference.paddle_engine import PaddleEngine  # these import Paddle
    from ernie.network import Network

    weights = load_weights(options.model, overrides_in(options))
    task = trained_task(weights)
    if task is None:
        raise InputError(f"{options.model}: these weights have no trained head. Fine-tune them with `ernie train`.")
    network = Network(draw_up(weights, tokenizer_of(weights, options.model), task, options))
    network.load_trained(weights.tensors, options.model)
    return Predictor(network.blueprint, PaddleEngine(network, options.max_batch_tokens))


def _example(index: int, item: str | Sequence[str]) -> Example:
    place = f"texts[{index}]"
    texts: list[Any] = list(item) if isinstance(item, list | tuple) and len(item) == 2 else [item]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{place}: expected a text or a pair of texts, not {type(item).__name__}.")
    if not all(text.strip() for text in texts):
        raise InputError(f"{place}: the text is empty. Fill it in or leave it out.")
    return Example(index, texts[0], texts[1] if len(texts) == 2 else None, None, place)
