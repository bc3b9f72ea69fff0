"""Linear models on words and characters. They need no encoder and no Paddle, and they run wherever there are labels."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.learners.base import Learner
from ernie.automl.problem import Problem
from ernie.automl.stages import BASELINE, Candidate, StageResult
from ernie.inference.members.words import WordMember
from ernie.linear.baseline import baseline_parts
from ernie.linear.word_learner import Fitted, WordFitter
from ernie.tasks.classification import Classification

TIME_SHARE = 0.25  # of the limit; no further part is begun after it
LONG_DOCUMENT = 100  # words; the opening and the ending of a longer one are looked at apart
WITH_CHARACTERS = {"words": 0.3, "bigrams": 0.3, "characters": 0.4}
WITH_EDGES = {"words": 0.3, "bigrams": 0.2, "characters": 0.2, "opening": 0.15, "closing": 0.15}


class WordsAndCharacters(Learner[Problem]):
    """It gives the baseline too, whose parts are the first of its own."""

    name = "words"

    def applies(self, problem: Problem) -> bool:
        return problem.labels_suffice or problem.can_be_scored

    def estimate_seconds(self, problem: Problem) -> float:
        return 0.0  # a run must end in a model, and a file that is too large for this has been sampled

    def learn(self, problem: Problem, budget: Budget) -> StageResult:
        began, task, rows = budget.spent, problem.task, np.arange(len(problem))
        fitter = WordFitter(task, problem.texts.words, problem.supervision)
        parts = baseline_parts(fitter, rows)
        baseline, between = fitter.blend(parts, rows), budget.spent

        long = np.median(problem.texts.words.first_lengths) > LONG_DOCUMENT
        further: dict[str, Callable[[np.ndarray], Fitted] | None] = {
            "characters": partial(fitter.tfidf, WITH_CHARACTERS),
            "names": fitter.label_names if task.label_names else None,
            "contrast": fitter.contrast if isinstance(task, Classification) and len(task.labels) == 2 else None,
            "edges": partial(fitter.tfidf, WITH_EDGES) if long else None,
            "opening": partial(fitter.tfidf, {"opening": 1.0}) if long else None,
            "closing": partial(fitter.tfidf, {"closing": 1.0}) if long else None,
        }
        for name, fit in further.items():
            if fit and budget.spent < TIME_SHARE * budget.limit:
                parts[name] = fit(rows)
        candidates = {
            BASELINE: _candidate("Tuned TF-IDF, the baseline", baseline, between - began),
            self.name: _candidate("Words and characters", fitter.blend(parts, rows), budget.spent - between),
        }
        return StageResult(candidates)


def _candidate(title: str, fitted: Fitted, seconds: float) -> Candidate:
    return Candidate(title, fitted.out_of_fold, WordMember(fitted.model), seconds)
