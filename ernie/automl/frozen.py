"""The second stage: a linear head on an encoder's frozen vectors, for as many segments as there is time to read."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.candidates import Candidate, Findings
from ernie.automl.data import Data
from ernie.automl.encoders import Encoder, reading_order
from ernie.automl.words import may_take_maximum
from ernie.inference.blend_folder import StoredEncoder
from ernie.inference.loop import answer
from ernie.inference.predictor import Predictor, open_engine
from ernie.linear.folds import Fit
from ernie.linear.smooth_max import passages_of, smooth_max
from ernie.linear.stacking import calibrated_loss, stack
from ernie.linear.vector_heads import Head, HeadLearner
from ernie.linear.word_learner import name_examples
from ernie.models.loading import save_model_folder
from ernie.options import TrainOptions
from ernie.runtime.logs import progress_bar
from ernie.tasks.base import Document
from ernie.tasks.embedding import Embedding
from reader.corpus import bounds_of

log = logging.getLogger(__name__)

ENOUGH_DOCUMENTS, ENOUGH_PER_LABEL = 3000, 60  # for a head; further ones are read only in the first half of the time
LEAST_DOCUMENTS, LEAST_PER_LABEL = 100, 3
CHUNK_SECONDS, FIRST_CHUNK = 2.0, 16
MOST_SEGMENTS = 1 << 20
FIT_SECONDS = 4e-5  # for each vector and label, as measured


@dataclass(frozen=True)
class Vectors:
    """Of the segments that were read."""

    segments: np.ndarray  # [S, H], by document
    widths: np.ndarray  # [S]
    bounds: np.ndarray  # [documents + 1]

    @property
    def read(self) -> np.ndarray:
        return np.diff(self.bounds) > 0

    def means(self) -> np.ndarray:
        """[documents, H]; the others' mean for one that was not read."""
        starts = self.bounds[:-1][self.read]
        own = (
            np.add.reduceat(self.segments * self.widths[:, None], starts)
            / np.add.reduceat(self.widths, starts)[:, None]
        )
        means = np.tile(own.mean(0), (len(self.read), 1))
        means[self.read] = own
        return means.astype(np.float32)

    def scores(self, head: Fit, rows: np.ndarray, combine: str) -> np.ndarray:
        if combine == "mean" or not len(rows):
            return self.means()[rows] @ head.weights + head.bias
        own, bounds = passages_of(self.bounds, rows)
        return smooth_max(self.segments[own] @ head.weights + head.bias, bounds)[0]


def learn_frozen(encoder: Encoder, budget: Budget, options: TrainOptions, folder: Path) -> Findings:
    data, began = encoder.data, budget.spent
    spec = replace(encoder.spec, task=Embedding())
    embedder = Predictor(spec, open_engine(spec, encoder.weights.tensors, options))
    with budget.paused():  # the first use compiles the CPU's kernels, which is start-up
        list(embedder.stream([data.examples[0]._replace(text="a", text_b=None)]))
    vectors, speed = _read(encoder, embedder, budget)
    total = sum(map(len, encoder.windows))
    whole = f"{encoder.title} reads all the text in about {encoder.corpus.lengths.sum() / speed:,.0f} s"
    if vectors is None:
        return Findings(notes=[f"There was no time for an encoder, which often adds some points: {whole}."])

    names = [one._replace(text=one.text or "?") for one in name_examples(data.task)]
    named = np.array([found["vector"] for found in embedder.stream(names)])
    rows, heads = data.rows[vectors.read[data.rows]], {}
    if options.combine != "max" or not len(named):
        heads["mean"] = _head_on_means(data, vectors, rows, named)
    nearly_all = len(vectors.widths) >= 0.9 * sum(len(encoder.windows[row]) for row in np.flatnonzero(vectors.read))
    if not heads or (nearly_all and may_take_maximum(data, options.combine, 1.5 * total)):
        heads["max"] = HeadLearner(data.task, vectors.segments, data.targets, data.enough).segments(
            rows, vectors.bounds, named
        )
    combine = min(heads, key=lambda way: calibrated_loss(data.task, heads[way].held_out, data.targets[rows]))
    head = heads[combine]

    held_out = np.full(data.targets[data.rows].shape, np.nan, np.float32)
    held_out[rows] = head.held_out
    final = head.refit(np.flatnonzero(vectors.read)) if len(data.held_back) else head.fit
    model, tensors = encoder.with_head(final, combine)
    (folder / "frozen").mkdir()
    save_model_folder(folder / "frozen", model.config, model.tokenizer, tensors, model.settings())
    title = f"{encoder.title}, frozen, {'strongest' if combine == 'max' else 'mean of'} segments"
    unseen, member = vectors.scores(head.fit, data.held_back, combine), StoredEncoder(folder / "frozen", combine)
    share = len(vectors.widths) / total
    return Findings(
        {"frozen": Candidate(title, held_out, unseen, member, budget.spent - began)},
        [f"The frozen encoder's head learnt from {share:.0%} of the segments; {whole}."] if share < 0.995 else [],
        {"encoder": encoder.name, "speed": speed, "combine": combine},
        {**vars(vectors), "names": named.astype(np.float32)},
    )


def _head_on_means(data: Data, vectors: Vectors, rows: np.ndarray, names: np.ndarray) -> Head:
    """Both heads are linear, so their blend is one."""
    learner = HeadLearner(data.task, vectors.means(), data.targets, data.enough)
    heads = {"fitted": learner.regression(rows)} | (
        {"names": learner.label_names(rows, names)} if len(names) > 1 else {}
    )
    held_out = {name: head.held_out for name, head in heads.items()}
    stacked = stack(data.task, data.targets[rows], held_out)

    def added(fits: dict[str, Fit]) -> Fit:
        weights = sum(weight * fits[name].weights for name, weight in stacked.weights.items())
        return Fit(np.asarray(weights), stacked.scores({name: fit.bias for name, fit in fits.items()}))

    return Head(
        added({name: head.fit for name, head in heads.items()}),
        stacked.scores(held_out),
        lambda others: added({name: heads[name].refit(others) for name in stacked.weights}),
    )


def _read(encoder: Encoder, embedder: Predictor, budget: Budget) -> tuple[Vectors | None, float]:
    """The vectors, unless too few documents can be read, and the tokens read in a second."""
    data, labels, segmenter = encoder.data, encoder.data.targets.shape[1], encoder.spec.segmenter
    order, essential = _order(encoder)
    least = len(data.held_back) + min(data.known, max(LEAST_DOCUMENTS, LEAST_PER_LABEL * labels))
    began, half, tokens, speed = budget.spent, budget.left / 2, 0, 1.0
    found: list[np.ndarray] = []
    with progress_bar("Reading", len(order), "segments") as advance:
        for chunk in _chunks(order, found, lambda: budget.spent - began):
            documents = [
                Document(data.examples[row], encoder.excerpt(row, [encoder.windows[row][number]]), None)
                for row, number in chunk
            ]
            found += [one["vector"] for one in answer(embedder.spec, embedder.engine, documents)]
            advance(len(chunk))
            tokens += sum(len(text) for one in documents for text in one.tokens)
            speed = max(tokens, 1) / (budget.spent - began)
            fitting = FIT_SECONDS * (labels + 20) * min(len(found) / 4 + len(data.examples), 1.25 * len(found))
            spare = budget.left - fitting - encoder.closing_seconds(speed, budget) - encoder.disk_seconds
            if len(found) < least:
                if len(found) > FIRST_CHUNK and (least - len(found)) / len(found) * (budget.spent - began) > spare:
                    return None, speed
            elif spare < CHUNK_SECONDS or (len(found) >= essential and budget.left < half):
                break
    done = order[: len(found)]
    by_document = np.lexsort(done.T[::-1])
    widths = np.array([segmenter.width(encoder.windows[row][number]) for row, number in done[by_document]], np.float32)
    bounds = bounds_of([np.bincount(done[:, 0], minlength=len(data.examples))])
    return Vectors(np.array(found)[by_document], widths, bounds), speed


def _chunks(order: np.ndarray, done: list[np.ndarray], seconds: Callable[[], float]) -> Iterator[np.ndarray]:
    while len(done) < len(order):
        size = max(FIRST_CHUNK, min(4 * len(done), int(CHUNK_SECONDS * len(done) / max(seconds(), 1e-3))))
        yield order[len(done) : len(done) + size]


def _order(encoder: Encoder) -> tuple[np.ndarray, int]:
    """[segments, 2], each one's document and number; and how many belong to the documents that a head needs.

    Those documents take turns, so that whenever reading stops they are covered alike. The others follow whole.
    """
    data = encoder.data
    documents = np.concatenate([data.held_back, np.random.default_rng(0).permutation(data.known)])
    enough = len(data.held_back) + max(ENOUGH_DOCUMENTS, ENOUGH_PER_LABEL * data.targets.shape[1])
    counts = np.array([len(encoder.windows[row]) for row in documents])
    turns = np.concatenate([np.arange(count) for count in counts])
    order = np.stack([np.repeat(documents, counts), np.concatenate(list(map(reading_order, counts)))], 1)
    essential = int(counts[:enough].sum())
    order[:essential] = order[np.argsort(turns[:essential], kind="stable")]
    return order[:MOST_SEGMENTS], essential
