"""Which encoder suits the text and the device, and the documents as it reads them."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ernie.automl.budget import Budget, Speed, rough_words
from ernie.automl.problem import BaseProblem
from ernie.linear.folds import Fit
from ernie.models.loading import Weights, load_weights, locate_model
from ernie.runtime import choose_device
from ernie.tasks import Example
from ernie.tasks.spec import ModelSpec, overrides_in, resolve, tokenizer_of
from ernie.training.preparation import with_dropout
from ernie.weights import DownloadError
from ernie.weights.tensor_files import Tensors
from reader.corpus import Corpus
from reader.segments import Window
from tokenization.errors import InputError
from tokenization.text import UNSPACED

log = logging.getLogger(__name__)

E5_SMALL, E5_BASE = "intfloat/e5-small-v2", "intfloat/e5-base-v2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The first that can be fetched is taken. Baidu's own files serve where the hub cannot be reached.
ENCODERS = {
    ("English", "cpu"): (E5_SMALL, MINILM),
    ("English", "gpu"): (E5_BASE, E5_SMALL, "ernie-2.0-base-en"),
    ("Chinese", "cpu"): (MULTILINGUAL, "ernie-3.0-mini-zh"),
    ("Chinese", "gpu"): ("ernie-3.0-base-zh", MULTILINGUAL),
}
PREFIXES = {E5_SMALL: "query: ", E5_BASE: "query: "}
OPENING_SECONDS = 8  # to start Paddle and load an encoder
BYTES_PER_SECOND = 150e6  # of writing or loading a model
ENGLISH_WORDS = {"the", "of", "and", "to", "is", "that", "for", "with", "it", "this", "you", "my", "from", "what"}
ENGLISH_WORDS |= {"amount", "invoice", "receipt", "price", "tax", "cash", "thank", "please"}  # forms have no prose
ENGLISH_SHARE = 0.05  # of all words are those: a fifth in prose, and less in headlines


def language_of(examples: Sequence[Example]) -> str | None:
    """English, Chinese, or None for any other."""
    text = " ".join(example.text[:2000] for example in examples[:: 1 + len(examples) // 300]).lower()
    words = re.findall(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+", text)
    chinese = sum("\u4e00" <= word <= "\u9fff" for word in words if len(word) == 1)
    if chinese > 0.2 * len(words):
        return None if len(re.findall("[\u3040-\u30ff]", text)) > 0.2 * chinese else "Chinese"  # kana
    return "English" if sum(word in ENGLISH_WORDS for word in words) > ENGLISH_SHARE * len(words) else None


def fetch_encoder(examples: Sequence[Example], device: str, budget: Budget) -> str:
    language, failure = language_of(examples), None
    for name in ENCODERS.get((language or "", device), (MULTILINGUAL,)):
        try:
            with budget.paused():
                locate_model(name)
        except (DownloadError, InputError) as error:
            failure = failure or error
        else:
            log.info("The text is %s, so the encoder is %s.", language or "neither English nor Chinese", name)
            return name
    raise InputError(f"{failure} Or name another encoder with --model.")


def open_encoder(problem: BaseProblem, budget: Budget, names: Sequence[Example] = ()) -> "SearchEncoder | str":
    """The encoder, or a note on why there is none. One that the user asked for must open."""
    return problem.texts.feature("the choice of encoder", lambda: _open_encoder(problem, budget, names))


def _open_encoder(problem: BaseProblem, budget: Budget, names: Sequence[Example]) -> "SearchEncoder | str":
    options = problem.options
    try:
        device = choose_device(options.device, options.use_cuda)
        return SearchEncoder.of(
            problem, options.model or fetch_encoder(problem.texts_and_pool.examples or names, device, budget)
        )
    except InputError as error:
        if options.model or options.device == "gpu":
            raise
        return f"No encoder was used, though one often adds some points. {error}"


def describe_limit(max_segments: int | None) -> str:
    """A sentence to add to a learner's note, if its member does not read whole documents."""
    reads = f"{max_segments} segment(s) spread over a longer document"
    return f" As it was scored, it reads {reads}; the word models read all." if max_segments else ""


@dataclass(frozen=True)
class SearchEncoder:
    """A pretrained encoder, and the problem's texts as it reads them."""

    name: str
    weights: Weights
    spec: ModelSpec[Any]  # of the search's task
    problem: BaseProblem
    with_pool: bool = False  # the unlabelled documents follow the texts

    @classmethod
    def of(cls, problem: BaseProblem, name: str) -> "SearchEncoder":
        """Loaded once for all learners."""
        return problem.texts.feature(("encoder", name), lambda: cls._load(problem, name))

    @classmethod
    def _load(cls, problem: BaseProblem, name: str) -> "SearchEncoder":
        """Without memory, so that a segment's vector does not depend on which others there was time for."""
        options = problem.options
        weights = load_weights(name, overrides_in(options))
        weights.tensors = {key: tensor for key, tensor in weights.tensors.items() if key.startswith("encoder.")}
        options = replace(options, text_prefix=options.text_prefix or PREFIXES.get(name), repeat_input=False)
        spec = with_dropout(resolve(weights, tokenizer_of(weights, name), problem.task, options), weights, options)
        return cls(name, weights, replace(spec, config=replace(spec.config, memory_len=0)), problem)

    @property
    def title(self) -> str:
        return Path(self.name).resolve().name

    @property
    def examples(self) -> Sequence[Example]:
        return (self.problem.texts_and_pool if self.with_pool else self.problem).examples

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus.tokenize(self.examples, self.spec.tokenizer)

    @cached_property
    def _words_per_token(self) -> float:
        return max(sum(map(rough_words, self.examples)), 1) / max(len(self.corpus.tokens), 1)

    @cached_property
    def windows(self) -> list[list[Window]]:
        """By document."""
        segmenter = self.spec.segmenter
        return [segmenter.windows(*lengths) for lengths in np.diff(self.corpus.bounds).reshape(-1, 2).tolist()]

    @cached_property
    def segment_counts(self) -> np.ndarray:
        """[documents]"""
        return np.array(list(map(len, self.windows)))

    @property
    def disk_seconds(self) -> float:
        """To write or to load it."""
        return sum(tensor.nbytes for tensor in self.weights.tensors.values()) / BYTES_PER_SECOND

    def speed(self, tokens_per_second: float, max_segments: int | None) -> Speed:
        """Of a member with this encoder that reads so many segments of a document."""
        max_words = max_segments and max_segments * self.spec.segmenter.room() * self._words_per_token
        return Speed(tokens_per_second * self._words_per_token, max_words, self.disk_seconds)

    def excerpt(self, document: int, windows: Sequence[Window]) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of both texts within those windows."""
        first, second = self.corpus.texts(document)
        return (
            np.concatenate([first[start:stop] for start, stop in sorted({window[:2] for window in windows})]),
            np.concatenate([second[start:stop] for start, stop in sorted({window[2:] for window in windows})]),
        )

    def with_head(self, head: Fit, combine: str, outputs_vectors: bool = False) -> tuple[ModelSpec, Tensors]:
        """An ordinary model of the task."""
        own = {"pooling": "mean", "combine": combine, "class_weights": None, "outputs_vectors": outputs_vectors}
        task = replace(self.spec.task, **{key: value for key, value in own.items() if hasattr(self.spec.task, key)})
        names = ("head.classifier.weight", "head.classifier.bias")
        tensors = {name: np.ascontiguousarray(tensor, np.float32) for name, tensor in zip(names, head, strict=True)}
        return replace(self.spec, task=task), self.weights.tensors | tensors
