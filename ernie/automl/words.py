"""The first stage: linear models on words and characters. They need no encoder, and no Paddle."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.candidates import BASELINE, Candidate, Findings
from ernie.automl.data import Data
from ernie.linear.baseline import members_of_baseline
from ernie.linear.terms import Words
from ernie.linear.word_learner import Learnt, WordLearner
from ernie.tasks.classification import Classification
from ernie.tasks.multi_label import MultiLabel

TIME_SHARE = 0.25  # of the limit; no further member is begun after it
LONG_DOCUMENT = 4  # passages, on average
PASSAGE_SECONDS = 3e-7  # for each word and label, as measured
WITH_CHARACTERS = {"words": 0.3, "bigrams": 0.3, "characters": 0.4}
WITH_EDGES = {"words": 0.3, "bigrams": 0.2, "characters": 0.2, "opening": 0.15, "closing": 0.15}


def learn_words(data: Data, budget: Budget) -> Findings:
    began, words, rows = budget.spent, Words.of(data.examples), data.rows
    learner = WordLearner(data.task, words, data.targets, data.enough)
    members = members_of_baseline(learner, rows)
    baseline = learner.blend(members, rows)
    found = {BASELINE: _candidate("Tuned TF-IDF, the baseline", baseline, data, budget, began, refit=False)}

    long = np.median(words.first_lengths) > 100
    further: dict[str, Callable[[np.ndarray], Learnt] | None] = {
        "characters": partial(learner.tfidf, WITH_CHARACTERS),
        "names": learner.label_names if data.task.label_names else None,
        "contrast": learner.contrast if isinstance(data.task, Classification) and len(data.task.labels) == 2 else None,
        "edges": partial(learner.tfidf, WITH_EDGES) if long else None,
        "opening": partial(learner.tfidf, {"opening": 1.0}) if long else None,
        "closing": partial(learner.tfidf, {"closing": 1.0}) if long else None,
    }
    began = budget.spent
    for name, learn in further.items():
        if learn and budget.spent < TIME_SHARE * budget.limit:
            members[name] = learn(rows)
    found["words"] = _candidate("Words and characters", learner.blend(members, rows), data, budget, began)
    return Findings(found, facts={"words": len(words.codes)})


def learn_passages(data: Data, budget: Budget, combine: str | None, words: int) -> Findings:
    """Words again, for labels that one passage decides. With one label a document, that is rare and gets less time."""
    if not may_take_maximum(data, combine, words / 36):
        return Findings()
    several = isinstance(data.task, MultiLabel)
    needed = PASSAGE_SECONDS * words * (len(data.task.label_names) + 12)
    if needed > budget.left * (0.7 if several or combine else 0.08):
        note = f"There was no time to look for labels that one passage decides: it needs about {needed:.0f} s more."
        return Findings(notes=[note] if several or combine else [])
    began = budget.spent
    learnt = WordLearner(data.task, Words.of(data.examples), data.targets, data.enough).passages(data.rows)
    return Findings({"passages": _candidate("Words of the strongest passages", learnt, data, budget, began)})


def may_take_maximum(data: Data, combine: str | None, passages: float) -> bool:
    """Whether to try scoring a document as its strongest passages."""
    if not (data.task.label_names and data.task.labels_one_text) or combine not in (None, "max"):
        return False
    return combine == "max" or passages >= LONG_DOCUMENT * len(data.examples)


def _candidate(title: str, learnt: Learnt, data: Data, budget: Budget, began: float, refit: bool = True) -> Candidate:
    model, unseen = learnt.model, data.targets[:0]
    if back := data.examples[data.known :]:
        unseen = model.scores(Words.of(back))
        model = learnt.refit(data.all_rows) if refit else model
    return Candidate(title, learnt.held_out, unseen, model, budget.spent - began)
