"""The score to beat, for `ernie check`: the baselines that every run is set beside."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ernie.analysis.column_gains import measure_columns
from ernie.analysis.options import CheckOptions
from ernie.analysis.sample import MAX_CHARACTERS
from ernie.analysis.survey import Survey
from ernie.linear.baseline import MAX_LABELS, Baseline, constant_answer, most_documents
from ernie.linear.folds import covered
from ernie.options import TrainOptions
from ernie.splits import FOLDS
from ernie.splits.rows import duplicates_among, splitter_for, with_split_columns
from ernie.tasks import Example, Prediction
from ernie.tasks.classification import Classification
from ernie.tasks.decisions import common_threshold
from ernie.tasks.intervals import main_score
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import text_hash


def score_baseline(
    surveys: Sequence[Survey], budget: int, options: CheckOptions | None = None, unused: Sequence[str] = ()
) -> dict[str, Any]:
    """The first file trains and the other labelled ones are scored. Without any, it is scored out of fold.

    The first file's `unused` columns are measured beside it.
    """
    first = surveys[0]
    others = [survey for survey in surveys[1:] if survey.labelled and survey.pairs == first.pairs]
    examples = first.sample.examples()
    if options and examples:
        examples = with_split_columns(examples, first.path, options, options.read_options)
    if reason := _obstacle(first, examples, bool(others), budget):
        return {"scores": [], "notes": [f"No baseline: {reason}."]}
    notes = [note for survey in (first, *others) for note in _sampling_notes(survey)]
    scored = {survey.path: survey.sample.examples() for survey in others}
    assert issubclass(first.task, WholeTextTask)
    task = first.task.posed_by([*examples, *(one for own in scored.values() for one in own)], TrainOptions())
    if len(examples) > most_documents(task):
        examples = examples[: most_documents(task)]
        notes.append(f"With so many labels, only {len(examples):,} documents of {first.path} were used.")
    splitter = splitter_for(first.task, examples)
    if not others and not splitter.can_be_scored(list(map(task.labels_in, examples))):
        return {
            "scores": [],
            "notes": ["No baseline: no class has two independent documents, so none can be left out."],
        }
    baseline = Baseline.fit(task, examples, splitter)
    measured = {}
    if options and unused:
        measured["columns"], further_notes = measure_columns(first.path, unused, examples, splitter, baseline, options)
        notes += further_notes

    if others:
        scores = [
            _scores(path, own, *baseline.tfidf(own), baseline, duplicates_among(first.task, own))
            for path, own in scored.items()
            if own
        ]
        return {"method": f"trained on {first.path}", "scores": scores, "notes": notes, **measured}
    rows, task = (
        np.flatnonzero(covered(baseline.out_of_fold)),
        common_threshold(task, baseline.out_of_fold, baseline.targets),
    )
    answers = list(map(task.prediction, baseline.out_of_fold[rows]))
    scores = [_scores(first.path, [examples[row] for row in rows], task, answers, baseline, splitter.groups[rows])]
    return {
        "method": "cross-validation" + " on later rows" * (splitter.times is not None),
        "scores": scores,
        "notes": notes,
        **measured,
    }


def _obstacle(first: Survey, sample: Sequence[Example], others: bool, budget: int) -> str | None:
    if not first.labelled or len(first.labels) == 1:
        return f"{first.path} has {'only one label' if first.labels else 'no labels'}"
    if len(first.labels) > MAX_LABELS or (first.task is Classification and not first.has_classes):
        return f"{len(first.labels):,} labels for {len(first.lengths):,} documents do not look like classes"
    if len(first.sample.examples()) < min(FOLDS, len(first.lengths)):
        return f"--baseline_tokens {budget} holds too few documents"
    if first.task is Classification and len({one.label for one in sample}) < 2:
        return "its sample of different texts has only one label"
    return (
        None
        if len(set(map(text_hash, sample))) >= (2 if others else FOLDS)
        else f"cross-validation needs {FOLDS} different texts"
    )


def _sampling_notes(survey: Survey) -> list[str]:
    notes, kept, total = [], len(survey.sample.examples()), len(survey.lengths)
    if kept < total:
        notes.append(f"{survey.path}: a random sample of {kept:,} of {total:,} documents. See --baseline_tokens.")
    if shortened := survey.sample.shortened:
        notes.append(f"{survey.path}: only the first {MAX_CHARACTERS:,} characters of {shortened:,} longer texts.")
    return notes


def _scores(
    path: str,
    examples: Sequence[Example],
    task: WholeTextTask,
    answers: list[Prediction],
    baseline: Baseline,
    groups: np.ndarray,
) -> dict[str, Any]:
    constant_task, constant = constant_answer(task, baseline.targets)
    score = main_score(task, examples, answers, groups)
    return {
        "path": path,
        "documents": len(examples),
        "tfidf": task.metrics(examples, answers),
        "majority": constant_task.metrics(examples, [constant] * len(examples)),
        "interval": {"metric": task.main_metric, "low": score.low, "high": score.high, "groups": score.groups},
    }
