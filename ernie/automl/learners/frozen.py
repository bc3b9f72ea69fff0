"""A linear head on a frozen encoder's vectors."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.encoders import OPENING_SECONDS, describe_limit, open_encoder
from ernie.automl.frozen_pass import FrozenPass, read_frozen
from ernie.automl.learners.base import Learner
from ernie.automl.learners.passages import may_take_maximum
from ernie.automl.problem import Problem
from ernie.automl.stages import Candidate, StageResult
from ernie.inference.members.encoder import EncoderMember
from ernie.inference.predictor import Predictor, open_engine
from ernie.linear.folds import Fit
from ernie.linear.segment_vectors import SegmentVectors
from ernie.linear.stacking import calibrated_loss, stack
from ernie.linear.vector_heads import FittedHead, HeadFitter
from ernie.linear.word_learner import name_examples, on_common_rows
from ernie.models.loading import save_model_folder
from ernie.tasks.embedding import Embedding

USUAL_SPEED = 3000  # words a second, of a small encoder on two cores
NEARLY_ALL = 0.9  # of the segments; with fewer, the passage that decides a label is too often missed


class FrozenEncoder(Learner[Problem]):
    name = "frozen"

    def estimate_seconds(self, problem: Problem) -> float:
        return OPENING_SECONDS

    def note_if_skipped(self, problem: Problem, budget: Budget) -> str:
        seconds = budget.spent + 3 * OPENING_SECONDS + problem.words / USUAL_SPEED
        return f"There was no time for an encoder, which often adds some points: try --time_limit {seconds:.0f}."

    def learn(self, problem: Problem, budget: Budget) -> StageResult:
        options, began = problem.options, budget.spent
        encoder = open_encoder(problem, budget)
        if isinstance(encoder, str):
            return StageResult(notes=[encoder])
        spec = replace(encoder.spec, task=Embedding())
        embedder = Predictor(spec, open_engine(spec, encoder.weights.tensors, options))
        with budget.paused():  # the first use compiles the CPU's kernels, which is start-up
            list(embedder.stream([problem.examples[0]._replace(text="a", text_b=None)]))
        read, speed = read_frozen(problem, encoder, embedder, budget)
        whole = f"{encoder.title} reads all the text in about {encoder.corpus.lengths.sum() / speed:,.0f} s"
        if read is None:
            return StageResult(notes=[f"There was no time for an encoder, which often adds some points: {whole}."])

        named = embedder.stream(one._replace(text=one.text or "?") for one in name_examples(problem.task))
        names = np.array([found["vector"] for found in named], np.float32)
        combine, max_segments, vectors, head = _best_head(problem, read, names)
        out_of_fold = np.full(problem.targets.shape, np.nan, np.float32)
        out_of_fold[vectors.read] = head.out_of_fold
        model, tensors = encoder.with_head(head.fit, combine)
        member = EncoderMember(
            cache(lambda: Predictor(model, open_engine(model, tensors, options))),
            combine,
            max_segments,
            partial(
                save_model_folder,
                config=model.config,
                tokenizer=model.tokenizer,
                tensors=tensors,
                settings=model.settings(),
            ),
        )
        title = f"{encoder.title}, frozen, {'strongest' if combine == 'max' else 'mean of'} segments"
        share = len(vectors.widths) / read.counts.sum()
        note = (
            f"The frozen encoder's head learnt from {share:.0%} of the segments; {whole}.{describe_limit(max_segments)}"
        )
        return StageResult(
            {
                self.name: Candidate(
                    title, out_of_fold, member, budget.spent - began, encoder.speed(speed, max_segments)
                )
            },
            [note] if share < 0.995 else [],
            {"encoder": encoder.name, "speed": speed, "combine": combine},
            {**vars(vectors), "names": names},
        )


def _best_head(
    problem: Problem, read: FrozenPass, names: np.ndarray
) -> tuple[str, int | None, SegmentVectors, FittedHead]:
    """How it combines segments, how many it reads, the vectors that it learnt from, and the head itself."""
    task, trials, limit = problem.task, [], read.best_limit()
    if problem.options.combine != "max" or not len(names):
        vectors = read.up_to(limit)
        trials.append(("mean", limit, vectors, _head_on_means(problem, vectors, names)))
    if not trials or (read.share >= NEARLY_ALL and may_take_maximum(problem, 1.5 * read.counts.sum())):
        limit = None if read.share >= NEARLY_ALL and read.up_to(None).read.mean() >= 0.5 else limit
        vectors = read.up_to(limit)
        fitter = HeadFitter(task, vectors.segments, problem.supervision)
        trials.append(("max", limit, vectors, fitter.segments(np.flatnonzero(vectors.read), vectors.bounds, names)))
    common = np.all([vectors.read for _, _, vectors, _ in trials], 0)
    own = problem.supervision[np.flatnonzero(common)]
    losses = [
        calibrated_loss(task, head.out_of_fold[common[vectors.read]], own.targets, own.weights)
        for _, _, vectors, head in trials
    ]
    return trials[int(np.argmin(losses))]


def _head_on_means(problem: Problem, vectors: SegmentVectors, names: np.ndarray) -> FittedHead:
    """A head fitted to the labels, and one that knows only their names. Both are linear, so their blend is one."""
    rows, fitter = np.flatnonzero(vectors.read), HeadFitter(problem.task, vectors.means(), problem.supervision)
    heads = {"fitted": fitter.regression(rows)} | ({"names": fitter.label_names(rows, names)} if len(names) > 1 else {})
    own, out_of_fold = (
        problem.supervision[rows],
        on_common_rows({name: head.out_of_fold for name, head in heads.items()}),
    )
    stacked = stack(problem.task, own.targets, out_of_fold, weights=own.weights)
    weights = sum(weight * heads[name].fit.weights for name, weight in stacked.weights.items())
    bias = stacked.scores({name: head.fit.bias for name, head in heads.items()})
    return FittedHead(Fit(np.asarray(weights), bias), stacked.scores(out_of_fold))
