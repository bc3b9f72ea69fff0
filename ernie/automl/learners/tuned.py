"""Fine-tuning, from a head that is fitted to the frozen encoder's vectors."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from ernie.automl.blending import choose
from ernie.automl.budget import Budget
from ernie.automl.encoders import SearchEncoder, describe_limit
from ernie.automl.fine_tuning import fine_tune
from ernie.automl.learners.base import Learner
from ernie.automl.problem import Problem
from ernie.automl.stages import Candidate, StageResult
from ernie.automl.tuning_plans import ENOUGH_SCORED, MIN_DOCUMENTS, Planner, TuningPlan
from ernie.inference.loop import NotFinite
from ernie.inference.members.encoder import EncoderMember
from ernie.linear.folds import Fit, covered
from ernie.linear.segment_vectors import SegmentVectors
from ernie.linear.vector_heads import HeadFitter
from ernie.splits import FOLDS
from ernie.tasks.base import Document, documents_of
from ernie.training.checkpoints import write_model
from ernie.training.hyperparameters import hyperparameters_for
from reader.corpus import Corpus
from reader.segments import spread_order

log = logging.getLogger(__name__)

RATE_SHARE = 0.5  # of `train`'s default, which was chosen for six layers
MIN_ASKED = 0.25  # where --min_speed leaves an encoder less of the text, a second one would get none
SCORED_AT_ONCE = 64  # documents


class TunedEncoder(Learner[Problem]):
    name = "tuned"
    scores_every_text = False

    def applies(self, problem: Problem) -> bool:
        frozen = problem.results.get("frozen")
        has_labels = len(problem) >= MIN_DOCUMENTS and problem.can_be_scored and not problem.is_short_of_labels
        return bool(frozen and frozen.candidates) and has_labels

    def estimate_seconds(self, problem: Problem) -> float:
        return 0.0  # it sizes its own plan, and says what a whole one needs

    def learn(self, problem: Problem, budget: Budget) -> StageResult:
        if problem.most_asked(problem.candidates["frozen"].speed) < MIN_ASKED:
            return StageResult(notes=["Fine-tuning is left out, since --min_speed leaves no time to ask its encoder."])
        try:
            return _Tuning(problem, budget).result()
        except NotFinite:
            return StageResult(notes=["Fine-tuning diverged, and is left out."])


class _Tuning:
    def __init__(self, problem: Problem, budget: Budget) -> None:
        self.problem, self.budget, options, frozen = problem, budget, problem.options, problem.results["frozen"]
        self.encoder = SearchEncoder.of(problem, options.model or frozen.facts["encoder"])
        self.by_passage, self._names = frozen.facts["combine"] == "max", frozen.arrays["names"]
        vectors = SegmentVectors(*(frozen.arrays[name] for name in ("segments", "widths", "bounds")))
        self._vectors = vectors[np.arange(len(problem))]  # the pool's come after them, or in format 2 the holdout's
        length = self.encoder.spec.reading.max_seq_len
        self._defaults = hyperparameters_for(self.encoder.weights, options, length, len(problem), problem.task, "probe")
        int8 = frozen.facts.get("int8", False)
        self.planner = Planner(problem, self.encoder, budget, frozen.facts["speed"], self.by_passage, int8)

    def result(self) -> StageResult:
        """One run, with a fold held out. Time allowing, further folds, and then a run on every text."""
        problem, budget, planner, began = self.problem, self.budget, self.planner, self.budget.spent
        first_fold, *other_folds = problem.supervision.splitter.folds(FOLDS)
        whole = planner.whole(first_fold, self._defaults.epoch)
        plan = planner.within_time(whole)
        more = f"about {planner.seconds(whole) - max(planner.left(whole), 0):,.0f} s more"
        if plan is None:
            return StageResult(notes=[f"There was no time for fine-tuning, which often adds a point: it needs {more}."])
        share, max_segments = planner.tokens(plan) / planner.tokens(whole), planner.max_segments(plan)
        note = f"Fine-tuning saw {share:.0%} of its text; all of it needs {more}.{describe_limit(max_segments)}"

        out_of_fold = np.full(problem.targets.shape, np.nan, np.float32)
        member = self._fit(plan, planner.left(plan) - planner.fold_seconds(plan))
        training_seconds = budget.spent - began
        out_of_fold[plan.scored] = self._scores(member, plan.scored)
        fold_seconds, last_seconds = budget.spent - began, training_seconds * len(problem) / len(plan.train)
        for fold in other_folds:
            if (
                share < 1
                or covered(out_of_fold).sum() >= ENOUGH_SCORED
                or fold_seconds + last_seconds > planner.left(plan)
            ):
                break
            other = replace(planner.whole(fold, plan.epochs), segments=plan.segments)
            out_of_fold[other.scored] = self._scores(self._fit(other, 1.5 * fold_seconds), other.scored)

        candidate = Candidate(f"{self.encoder.title}, fine-tuned", out_of_fold, member, 0, planner.speed(plan))
        if share == 1 and last_seconds < planner.left(plan) and self._stays_in_blend(candidate):
            member = self._fit(replace(plan, train=np.arange(len(problem))), planner.left(plan))
        candidate = replace(candidate, member=member, seconds=budget.spent - began)
        return StageResult({TunedEncoder.name: candidate}, [note] if share < 0.995 else [])

    def _stays_in_blend(self, candidate: Candidate) -> bool:
        return (
            TunedEncoder.name
            in choose(self.problem, self.problem.candidates | {TunedEncoder.name: candidate}).blend.members
        )

    def _fit(self, plan: TuningPlan, seconds: float) -> EncoderMember:
        began, combine = self.budget.spent, "max" if self.by_passage else getattr(self.problem.task, "combine", "mean")
        spec, tensors = self.encoder.with_head(self._starting_head(plan.train), combine)
        documents = [self._excerpt(row, plan.segments) for row in self._resampled(plan.train)]
        examples, corpus = [one.example for one in documents], Corpus.of_tokens(one.tokens for one in documents)
        rate = RATE_SHARE * self._defaults.learning_rate
        hyperparameters = replace(self._defaults, epoch=plan.epochs, learning_rate=rate, head_init="random")
        log.info("Fine-tuning for %d epoch(s) on %s documents.", plan.epochs, f"{len(examples):,}")
        seconds -= self.budget.spent - began
        predictor, model = fine_tune(
            self.problem, self.budget, seconds, spec, tensors, examples, corpus, hyperparameters, self.planner.int8
        )
        write = partial(write_model, model=model)
        return EncoderMember(predictor, "own", self.planner.max_segments(plan), write, int8=self.planner.int8)

    def _starting_head(self, rows: np.ndarray) -> Fit:
        """Fitted again, since the frozen member's own has seen the texts that are held out here."""
        problem, vectors = self.problem, self._vectors
        rows = rows[vectors.read[rows]]
        if self.by_passage:
            return HeadFitter(problem.task, vectors.segments, problem.supervision).segment_probe(
                rows, vectors.bounds, self._names
            )
        return HeadFitter(problem.task, vectors.means(), problem.supervision).probe(rows)

    def _resampled(self, rows: np.ndarray) -> np.ndarray:
        """Each row about as often as its weight says, so that a family of near-duplicates counts as one document."""
        ends = np.floor(np.cumsum(self.problem.supervision.weights[rows], dtype=float) + 0.5).astype(int)
        return np.repeat(rows, np.diff(ends, prepend=0)) if ends[-1] else rows

    def _excerpt(self, row: int, segments: int) -> Document:
        windows, tokens = self.encoder.windows[row], self.encoder.corpus.texts(row)
        if len(windows) > segments:
            tokens = self.encoder.excerpt(row, [windows[number] for number in spread_order(len(windows))[:segments]])
        return Document(self.problem.examples[row], tokens, None)

    def _scores(self, member: EncoderMember, rows: np.ndarray) -> np.ndarray:
        """As the member is served, from tokens that are at hand."""
        parts = np.split(rows, range(SCORED_AT_ONCE, len(rows), SCORED_AT_ONCE))
        batches = (documents_of(self.problem.examples, self.encoder.corpus, part) for part in parts)
        return np.array([one.scores for batch in batches for one in member.read_documents(batch)])
