"""Sizes fine-tuning to the time that is left, from the speed at which the frozen encoder read."""

from dataclasses import dataclass, replace

import numpy as np

from ernie.automl.budget import Budget, Speed
from ernie.automl.encoders import SearchEncoder
from ernie.automl.problem import Problem
from ernie.splits import Fold

TRAINING_COST = 2.6  # of a token, against reading it
INT8_TRAINING_COST = 3.2  # against reading it in int8; the layers that learn still compute in float32
STEP_COST = 30  # what each document adds for the optimizer's step, in tokens
TRAINED_SEGMENTS = 12  # of a document, where its strongest decide
MIN_DOCUMENTS, MIN_TOKENS = 20, 100_000  # less teaches an encoder nothing, unless it is the whole file
ENOUGH_SCORED = 400  # documents with out-of-fold scores, to weigh the member by
ENOUGH_DOCUMENTS, ENOUGH_PER_LABEL = 3000, 30  # with more, it is better to leave some out than to shorten them all
MAX_EPOCHS = 3


@dataclass(frozen=True)
class TuningPlan:
    train: np.ndarray  # rows, in random order
    scored: np.ndarray  # rows
    segments: int  # it trains on at most so many of a document
    epochs: int


@dataclass(frozen=True)
class Planner:
    problem: Problem
    encoder: SearchEncoder
    budget: Budget
    tokens_per_second: float
    by_passage: bool  # the strongest segments decide, so an excerpt might miss them
    int8: bool = False

    def whole(self, fold: Fold, epochs: int) -> TuningPlan:
        """Of a large fold only some groups are scored, and without times the others are trained on."""
        generator, splitter = np.random.default_rng(0), self.problem.supervision.splitter
        scored = generator.permutation(fold.scored)[:ENOUGH_SCORED]
        train = fold.train
        if splitter.times is None:
            train = np.flatnonzero(~np.isin(splitter.groups, splitter.groups[scored]))
        return TuningPlan(generator.permutation(train), scored, int(self.encoder.segment_counts.max()), epochs)

    def within_time(self, whole: TuningPlan) -> TuningPlan | None:
        """The largest plan that fits: with fewer epochs, then fewer documents if they are many, then excerpts."""
        for epochs in range(max(MAX_EPOCHS, whole.epochs), 0, -1):
            plan = replace(whole, epochs=epochs)
            if epochs > whole.epochs and (self.left(whole) > 2.5 * self.seconds(whole) or epochs > whole.epochs + 1):
                continue  # a second run, on every document, is worth more
            if self.seconds(plan) <= self.left(plan):
                return plan
        enough = max(ENOUGH_DOCUMENTS, ENOUGH_PER_LABEL * self.problem.targets.shape[1])
        least = min(MIN_TOKENS, self.tokens(whole) / 2)
        while self.tokens(plan) >= least and len(plan.train) >= MIN_DOCUMENTS / 2:
            if self.seconds(plan) <= self.left(plan):
                return plan
            if len(plan.train) > enough or plan.segments == 1 or self.by_passage:
                plan = replace(plan, train=plan.train[: int(0.95 * len(plan.train))])
            else:
                plan = replace(plan, segments=int(0.95 * plan.segments))
        return None

    def max_segments(self, plan: TuningPlan) -> int | None:
        """How many the member reads, in its folds and when it is served. That is twice what it trains on."""
        return 2 * plan.segments if 2 * plan.segments < self.encoder.segment_counts.max() else None

    def speed(self, plan: TuningPlan) -> Speed:
        return self.encoder.speed(self.tokens_per_second, self.max_segments(plan))

    def left(self, plan: TuningPlan) -> float:
        """The seconds that remain, if this plan's member is to be stored and to answer at the end."""
        return self.budget.left - self.budget.scoring_seconds(self.speed(plan)) - 2 * self.encoder.disk_seconds

    def tokens(self, plan: TuningPlan) -> float:
        """In one epoch."""
        return self._tokens(plan.train, plan.segments)

    def fold_seconds(self, plan: TuningPlan) -> float:
        """To score its fold."""
        return self._tokens(plan.scored, 2 * plan.segments) / self.tokens_per_second

    def seconds(self, plan: TuningPlan) -> float:
        token_cost = INT8_TRAINING_COST if self.int8 else TRAINING_COST
        cost = token_cost * self.tokens(plan)
        if self.by_passage:  # all segments are read, and a few of them trained
            cost = self.tokens(plan) + token_cost * self._tokens(plan.train, TRAINED_SEGMENTS)
        return plan.epochs * (cost + STEP_COST * len(plan.train)) / self.tokens_per_second + self.fold_seconds(plan)

    def _tokens(self, rows: np.ndarray, segments: int) -> float:
        shares = np.minimum(1, segments / self.encoder.segment_counts[rows])
        return float(self.encoder.corpus.lengths[rows] @ shares)
