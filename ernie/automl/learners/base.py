"""What the search needs of a learner."""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, TypeVar

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.problem import BaseProblem, Problem
from ernie.automl.stages import Candidate, StageResult
from ernie.inference.members import Member
from ernie.splits import FOLDS

AnyProblem = TypeVar("AnyProblem", bound=BaseProblem)


class Learner(ABC, Generic[AnyProblem]):
    """A way of training members. It keeps no state: what it shares with others goes through the problem."""

    name: ClassVar[str]  # of its stage, and of its member in a model folder
    problem_type: ClassVar[type[BaseProblem]] = Problem  # it gets no turn at any other
    scores_every_text: ClassVar[bool] = True  # false if it usually has time for one fold only, which `audit` cannot use

    def applies(self, problem: AnyProblem) -> bool:
        return True

    @abstractmethod
    def estimate_seconds(self, problem: AnyProblem) -> float:
        """The least time in which it can do something useful."""

    def time_share(self, problem: AnyProblem) -> float:
        """It is skipped if its estimate is more than this share of the time left."""
        return 1.0

    def note_if_skipped(self, problem: AnyProblem, budget: Budget) -> str | None:
        """What to tell the user when there is no time for it."""
        return None

    @abstractmethod
    def learn(self, problem: AnyProblem, budget: Budget) -> StageResult:
        """Its candidates, before `budget.left` reaches 0."""


class CrossValidatedLearner(Learner[Problem]):
    """A learner that only says how to fit. It is fitted once for each fold, and once more on every text."""

    title: ClassVar[str]  # in the table of candidates
    folds: ClassVar[int] = FOLDS

    @abstractmethod
    def fit(self, problem: Problem, rows: np.ndarray) -> Member:
        """A member that has learnt from the targets of these texts, and of no others."""

    def learn(self, problem: Problem, budget: Budget) -> StageResult:
        began, longest = budget.spent, 0.0

        def score(train: np.ndarray, scored: np.ndarray) -> np.ndarray:
            nonlocal longest
            if longest and budget.left < 2.5 * longest:  # this fold and the last fit, which is larger
                return np.array(np.nan)
            before = budget.spent
            scores = self.fit(problem, train).decision_function(problem.texts[scored])
            longest = max(longest, budget.spent - before)
            return scores

        out_of_fold = problem.supervision.out_of_fold(score, self.folds)
        member = self.fit(problem, np.arange(len(problem)))
        return StageResult({self.name: Candidate(self.title, out_of_fold, member, budget.spent - began)})
