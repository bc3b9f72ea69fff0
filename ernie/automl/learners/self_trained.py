"""A word model that learns from the classes' names and the pool too. The frozen encoder's head does so with vectors."""

from ernie.automl.budget import Budget
from ernie.automl.learners.base import Learner
from ernie.automl.problem import Problem
from ernie.automl.self_training import learns_from_pool, self_train, self_training_seconds
from ernie.automl.stages import Candidate, StageResult
from ernie.inference.members.words import WordMember


class SelfTrainedWords(Learner[Problem]):
    name = "self_trained"

    def applies(self, problem: Problem) -> bool:
        return learns_from_pool(problem)

    def estimate_seconds(self, problem: Problem) -> float:
        return self_training_seconds(problem) if problem.labels_suffice else 0.0  # a run must end in a model

    def time_share(self, problem: Problem) -> float:
        return 0.3

    def note_if_skipped(self, problem: Problem, budget: Budget) -> str:
        seconds = self.estimate_seconds(problem) / self.time_share(problem)
        return f"The word models had no time for the pool: try --time_limit {budget.spent + seconds:.0f}."

    def learn(self, problem: Problem, budget: Budget) -> StageResult:
        began, taught = budget.spent, self_train(problem)
        candidate = Candidate(
            "Words, self-trained",
            taught.out_of_fold,
            WordMember(taught.words),
            budget.spent - began,
            on_pool=taught.on_pool,
        )
        return StageResult({self.name: candidate})
