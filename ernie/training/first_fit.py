"""--head_init probe: before the first step, a new head is fitted to the frozen encoder's vectors.

A random head sends noise into the encoder until it has learnt something, and with many classes and few documents
that takes the whole run. A fitted one starts at the accuracy of the pretrained features (Kumar et al., 2022).
"""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import paddle
from paddle import Tensor
from scipy.special import logsumexp

from ernie.inference.loop import NotFinite, read_chains
from ernie.inference.paddle_engine import PaddleEngine
from ernie.linear.folds import Fit, Supervision
from ernie.linear.vector_heads import FixedLabels, HeadFitter
from ernie.models.nn.encoder import Memory
from ernie.models.nn.model import Model
from ernie.models.nn.packing import Packed
from ernie.tasks import Example, Task
from ernie.tasks.collator import Collator
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import Dataset
from ernie.training.world import World
from reader.plan import epoch_steps, round_robin

log = logging.getLogger(__name__)

TOKEN_SHARE = 0.6  # of the tokens that the run trains on. Reading is three times as fast, so it adds about a fifth
TIME_SHARE = 1 / 3  # of --max_seconds
MAX_DOCUMENTS, PER_CLASS = 2000, 16  # whichever is more
TRIAL_DOCUMENTS = 8  # for --fast_dev_run
MAX_SEGMENTS = 4  # of a document
CHUNK_TOKENS = 2048  # read by one worker, so that no vector depends on the number of ranks or threads
MIN_WEIGHT = 1e-3  # a class of weight 0 would get a bias of minus infinity


class _FeatureEngine(PaddleEngine):
    """Gives what the head's classifier would read."""

    def run(self, prepared: Packed, memory: Memory | None) -> tuple[dict[str, Tensor], Memory | None]:
        with paddle.no_grad():
            hidden, memory = self.model.encode(prepared, memory, self._cache)
            return {"vector": self.model.head.feature(hidden, prepared)}, memory


class FirstFit:
    def __init__(self, model: Model, train: Dataset, world: World, seed: int, max_tokens: int | None) -> None:
        self._model, self._train, self._world, self._seed = model, train, world, seed
        self._engine = _FeatureEngine(model, max_tokens)
        self._strata = rarest_labels(train.examples, model.spec.task)

    def sample(self, epochs: float, trial: bool) -> list[np.ndarray]:
        """The documents to read for a run of so many epochs, in chunks. The classes take turns, and each gets one."""
        order = round_robin(self._strata, np.random.default_rng(self._seed))
        classes, segmenter = self._strata.max() + 1, self._model.spec.segmenter
        lengths = self._train.corpus.lengths
        if most := segmenter.reading.max_segments:
            lengths = np.minimum(lengths, most * segmenter.room())
        order = order[: TRIAL_DOCUMENTS if trial else max(MAX_DOCUMENTS, PER_CLASS * classes)]
        costs = np.minimum(lengths[order], MAX_SEGMENTS * segmenter.room())
        count = max(classes, np.searchsorted(np.cumsum(costs), TOKEN_SHARE * epochs * lengths.sum(), side="right"))
        return [order[chunk] for chunk in epoch_steps(costs[:count], CHUNK_TOKENS, None, 0, in_tokens=True)]

    def fit(self, chunks: list[np.ndarray], max_seconds: float | None, kept: Sequence[int] = ()) -> int:
        """Set the classifier, but for the `kept` labels, on every rank. Returns how many documents it read."""
        world, began, parts = self._world, time.monotonic(), []
        at_once = world.data.size * world.from_leader(lambda: self._engine.workers)
        for start in range(0, len(chunks), at_once):
            parts.append(self._read(chunks[start : start + at_once]))
            if max_seconds and world.mean(time.monotonic() - began) > TIME_SHARE * max_seconds:
                break
        vectors = np.concatenate(parts)
        documents = np.concatenate(chunks)[: len(vectors)]
        classifier = self._model.head.classifier
        if world.leads:
            weight, bias = self._layer(documents, vectors, kept)
            classifier.weight.set_value(np.ascontiguousarray(weight, np.float32))
            classifier.bias.set_value(bias.astype(np.float32))
        world.broadcast(classifier.weight)
        world.broadcast(classifier.bias)
        return len(documents)

    def _read(self, chunks: list[np.ndarray]) -> np.ndarray:
        """[documents, MAX_SEGMENTS, H] on every rank; zeros where a document has fewer segments."""
        world, starts = self._world.data, np.cumsum([0, *map(len, chunks)])
        vectors = np.zeros((starts[-1], MAX_SEGMENTS, self._model.spec.config.hidden_size), np.float32)
        mine = range(world.rank, len(chunks), world.size)
        collators = [self._narrowed(self._collator(chunks[index])) for index in mine]
        jobs = [partial(read_chains, self._engine, one, *one.shares(1)) for one in collators]
        try:
            for index, outputs in zip(mine, self._engine.run_all(jobs), strict=True):
                filled = Counter[int]()
                for _, segment, found in outputs:
                    vectors[starts[index] + segment.document, filled[segment.document]] = found["vector"]
                    filled[segment.document] += 1
        except NotFinite:  # the other ranks are waiting, and must stop too
            vectors[:] = np.nan
        vectors = world.sum_arrays(vectors)
        if not np.isfinite(vectors).all():
            raise NotFinite("The encoder's outputs are not finite, so its weights are damaged. Choose another --model.")
        return vectors

    def _collator(self, indices: np.ndarray) -> Collator:
        documents, seeds = self._train.documents(indices), [(self._seed, index) for index in indices]
        return Collator(self._model.spec, documents, seeds, True, self._engine.max_tokens, False)

    def _narrowed(self, collator: Collator) -> Collator:
        """To a few segments of each document, spread over it. With memory the first ones, which need no others."""
        chosen = {}
        for index in range(len(collator.inputs)):
            segments = collator.scored_segments(index)
            stride = 1 if self._model.spec.config.memory_len else max(1, len(segments) / MAX_SEGMENTS)
            places = ((np.arange(min(len(segments), MAX_SEGMENTS)) + 0.5) * stride).astype(int)
            chosen[index] = {segments[place].number: 1.0 for place in places}
        return collator.narrowed(chosen)

    def _layer(self, documents: np.ndarray, vectors: np.ndarray, kept: Sequence[int]) -> Fit:
        task, collator, strata = self._model.spec.task, self._collator(documents), self._strata[documents]
        segments = np.array([len(collator.scored_segments(index)) for index in range(len(documents))])
        read = np.minimum(segments, MAX_SEGMENTS)
        means = vectors.sum(1) / read[:, None]  # [N, H]

        # A document stands for all those of its class that were left out, so the bias follows the whole file.
        weights = np.bincount(self._strata)[strata] / np.bincount(strata)[strata]
        weights *= np.maximum([one.weight for one in collator.inputs], MIN_WEIGHT)
        assert isinstance(task, WholeTextTask)
        targets = task.targets([one.example for one in collator.inputs])
        classifier = self._model.head.classifier
        before, free = (
            Fit(classifier.weight.numpy(), classifier.bias.numpy()),
            ~np.isin(np.arange(targets.shape[1]), kept),
        )
        supervision = replace(
            Supervision.of_independent(targets), weights=(weights / weights.mean()).astype(np.float32)
        )
        fixed = FixedLabels(means @ before.weights + before.bias, free) if kept else None
        weight, bias = HeadFitter(task, means, supervision).probe(np.arange(len(means)), fixed)
        if task.takes_maximum:  # the log-sum-exp of a document's logits lies above their mean, by about this much
            stands_for = (np.arange(MAX_SEGMENTS) < read[:, None]) * (segments / read)[:, None]
            excess = logsumexp((vectors - means[:, None]) @ weight, axis=1, b=stands_for[..., None])
            bias = bias - np.average(excess, axis=0, weights=weights)
        return Fit(np.where(free, weight, before.weights), np.where(free, bias, before.bias))


def rarest_labels(examples: Sequence[Example], task: Task) -> np.ndarray:
    """Each example's rarest label, numbered from 0. Those without a label share a number."""
    counts = Counter(chain.from_iterable(map(task.labels_in, examples)))
    numbers: dict[str | None, int] = {}
    rarest = (min(task.labels_in(example), key=counts.__getitem__, default=None) for example in examples)
    return np.array([numbers.setdefault(label, len(numbers)) for label in rarest])
