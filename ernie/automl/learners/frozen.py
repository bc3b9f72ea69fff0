"""A linear head on a frozen encoder's vectors."""

from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ernie.automl.budget import Budget, Speed, rough_words
from ernie.automl.encoders import OPENING_SECONDS, SearchEncoder, describe_limit, open_encoder
from ernie.automl.frozen_pass import FrozenPass, read_frozen
from ernie.automl.learners.base import Learner
from ernie.automl.learners.passages import may_take_maximum
from ernie.automl.problem import Problem
from ernie.automl.self_training import learns_from_pool, self_train
from ernie.automl.stages import Candidate, StageResult
from ernie.automl.vector_reader import VectorReader
from ernie.inference.members.encoder import EncoderMember
from ernie.inference.members.words import WordMember
from ernie.inference.predictor import Predictor, open_engine
from ernie.linear.folds import Fit
from ernie.linear.segment_vectors import SegmentVectors
from ernie.linear.stacking import calibrated_loss
from ernie.linear.vector_heads import FittedHead, HeadFitter
from ernie.linear.word_model import WordModel
from ernie.models.loading import save_model_folder

USUAL_SPEED = 3000  # words a second, of a small encoder on two cores
NEARLY_ALL = 0.9  # of the segments; with fewer, the passage that decides a label is too often missed


class FrozenEncoder(Learner[Problem]):
    name = "frozen"

    def estimate_seconds(self, problem: Problem) -> float:
        return OPENING_SECONDS

    def note_if_skipped(self, problem: Problem, budget: Budget) -> str:
        words = sum(map(rough_words, problem.texts_and_pool.examples))
        return f"{_no_time(problem)}: try --time_limit {budget.spent + 3 * OPENING_SECONDS + words / USUAL_SPEED:.0f}."

    def learn(self, problem: Problem, budget: Budget) -> StageResult:
        began = budget.spent
        encoder = open_encoder(problem, budget, problem.names)
        if isinstance(encoder, str):
            return StageResult(notes=[encoder])
        encoder = replace(encoder, with_pool=True) if problem.pool and learns_from_pool(problem) else encoder
        reader = VectorReader(encoder, budget)
        names = reader.of_texts([one.text for one in problem.names])
        if not encoder.examples:
            head = _with_pool(problem, np.zeros((0, names.shape[1]), np.float32), names)
            usual = Speed(USUAL_SPEED, None, encoder.disk_seconds)
            return StageResult(
                {self.name: _candidate(problem, encoder, head, usual, reader.int8, budget.spent - began)}
            )

        read, speed = read_frozen(problem, encoder, reader, budget)
        whole = f"{encoder.title} reads all the text in about {encoder.corpus.lengths.sum() / speed:,.0f} s"
        if read is None:
            return StageResult(notes=[f"{_no_time(problem)}: {whole}."])
        vectors, head = _best_head(problem, read, names)
        served_speed = encoder.speed(speed, head.max_segments)
        candidate = _candidate(problem, encoder, head, served_speed, reader.int8, budget.spent - began)
        if problem.scope_rate:
            unread = len(problem.texts_and_pool) - len(vectors.read)
            candidate = replace(
                candidate, vectors=np.pad(_means(vectors), ((0, unread), (0, 0)), constant_values=np.nan)
            )
        share = len(vectors.widths) / read.counts.sum()
        note = f"The frozen encoder's head learnt from {share:.0%} of the segments; {whole}."
        return StageResult(
            {self.name: candidate},
            [note + describe_limit(head.max_segments)] if share < 0.995 else [],
            {"encoder": encoder.name, "speed": speed, "combine": head.combine, "int8": reader.int8},
            {**vars(vectors), "names": names},
        )


class _Head(NamedTuple):
    fit: Fit
    out_of_fold: np.ndarray  # [texts, K]
    words: WordModel | None = None  # where it learnt from the names and the pool, together with these
    on_pool: np.ndarray | None = None  # [pool, K]
    combine: str = "mean"
    max_segments: int | None = None


def _no_time(problem: Problem) -> str:
    gain = "often adds some points" if problem.labels_suffice else "understands names far better than their words do"
    return f"There was no time for an encoder, which {gain}"


def _candidate(
    problem: Problem, encoder: SearchEncoder, head: _Head, speed: Speed, int8: bool, seconds: float
) -> Candidate:
    model, tensors = encoder.with_head(head.fit, head.combine, outputs_vectors=bool(problem.scope_rate))
    member = EncoderMember(
        cache(lambda: Predictor(model, open_engine(model, tensors, problem.options))),
        head.combine,
        head.max_segments,
        partial(
            save_model_folder,
            config=model.config,
            tokenizer=model.tokenizer,
            tensors=tensors,
            settings=model.settings(),
        ),
        WordMember(head.words) if head.words else None,
        int8,
    )
    way = "self-trained" if head.words else "strongest segments" if head.combine == "max" else "mean of segments"
    return Candidate(f"{encoder.title}, frozen, {way}", head.out_of_fold, member, seconds, speed, head.on_pool)


def _means(vectors: SegmentVectors) -> np.ndarray:
    """[documents, H], NaN for those that were not read."""
    return np.where(vectors.read[:, None], vectors.means(), np.nan)


def _best_head(problem: Problem, read: FrozenPass, names: np.ndarray) -> tuple[SegmentVectors, _Head]:
    """The vectors that it learnt from, and the head."""
    task, trials, limit = problem.task, [], read.best_limit()
    if problem.options.combine != "max" or not len(names) or not problem.labels_suffice:
        vectors = read.up_to(limit)
        trials.append((vectors, _head_on_means(problem, vectors, names)._replace(max_segments=limit)))
    has_read_all = read.share >= NEARLY_ALL and not problem.is_short_of_labels
    if not trials or (has_read_all and may_take_maximum(problem, 1.5 * read.counts[: len(problem)].sum())):
        limit = None if has_read_all and read.up_to(None).read[: len(problem)].mean() >= 0.5 else limit
        vectors = read.up_to(limit)
        rows = np.flatnonzero(vectors.read[: len(problem)])
        fit, scores = HeadFitter(task, vectors.segments, problem.supervision).segments(rows, vectors.bounds, names)
        trials.append((vectors, _Head(fit, _for_all_texts(problem, rows, scores), combine="max", max_segments=limit)))
    if len(trials) == 1:
        return trials[0]
    common = np.flatnonzero(np.all([vectors.read[: len(problem)] for vectors, _ in trials], 0))
    own = problem.supervision[common]
    return min(trials, key=lambda trial: calibrated_loss(task, trial[1].out_of_fold[common], own.targets, own.weights))


def _head_on_means(problem: Problem, vectors: SegmentVectors, names: np.ndarray) -> _Head:
    """A blend of heads that are fitted to the labels, to their names alone, and to the pool too."""
    means, texts = _means(vectors), len(problem)
    taught = _with_pool(problem, means, names) if learns_from_pool(problem) else None
    if taught and not problem.labels_suffice:
        return taught
    rows, fitter = np.flatnonzero(vectors.read[:texts]), HeadFitter(problem.task, vectors.means(), problem.supervision)
    heads = {"fitted": fitter.regression(rows)} | ({"names": fitter.label_names(rows, names)} if len(names) > 1 else {})
    on_pool = {name: means[texts:] @ head.fit.weights + head.fit.bias for name, head in heads.items()}
    if taught and taught.on_pool is not None:
        heads["pool"], on_pool["pool"] = FittedHead(taught.fit, taught.out_of_fold[rows]), taught.on_pool
    blended, stacked = fitter.blend(heads, rows)
    head = _Head(blended.fit, _for_all_texts(problem, rows, blended.out_of_fold))
    if taught and taught.words and "pool" in stacked.weights:
        head = head._replace(words=WordModel.weighted_sum([(stacked.weights["pool"], taught.words)], 0 * head.fit.bias))
    return head._replace(on_pool=stacked.scores(on_pool)) if taught else head


def _with_pool(problem: Problem, means: np.ndarray, names: np.ndarray) -> _Head:
    taught = self_train(problem, np.concatenate([means, names]))
    return _Head(taught.head, taught.out_of_fold, taught.words, taught.on_pool)


def _for_all_texts(problem: Problem, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    found = np.full(problem.targets.shape, np.nan, np.float32)
    found[rows] = scores
    return found
