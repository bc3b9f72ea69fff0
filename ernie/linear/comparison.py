"""A model beside the baselines on the same documents, as metrics.json holds it and in words."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ernie.linear.baseline import Baseline, constant_answer, most_documents
from ernie.tasks import Example, Prediction
from ernie.tasks.intervals import TalliedTask, summed_by_group
from ernie.tasks.whole_text import WholeTextTask

log = logging.getLogger(__name__)

RESAMPLES = 1000
MIN_DOCUMENTS = 10  # independent ones, for a verdict; resampling fewer says nothing
NAMES = {"constant": "a constant answer", "tfidf": "TF-IDF", "lookup": "a plain lookup"}

Comparison = dict[str, Any]
TaskAnswers = tuple[TalliedTask, Sequence[Prediction]]  # a task has its own thresholds


def compare(
    model: TaskAnswers, examples: Sequence[Example], baseline: Baseline | None = None, groups: np.ndarray | None = None
) -> Comparison:
    """Each baseline's metrics, and the model's `lead` in the main one with its 95% interval.

    Without a `baseline` there is only the constant answer, which is then the best for these very documents.
    `groups` [N] numbers the documents that depend on each other.
    """
    task = model[0].untuned
    assert isinstance(task, WholeTextTask)
    known = baseline.targets if baseline else task.targets(examples[:: 1 + 16 * len(examples) // most_documents(task)])
    task, answer = constant_answer(task, known)
    constant = [task.abridged(example, answer) for example in examples]
    found = {"metric": task.main_metric, "constant": beside(model, (task, constant), examples, groups)}
    if baseline:
        found["tfidf"] = beside(model, baseline.tfidf(examples), examples, groups) | {"training_documents": len(known)}
    return found | {"independent_documents": len(examples) if groups is None else len(np.unique(groups))}


def beside(
    model: TaskAnswers, rival: TaskAnswers, examples: Sequence[Example], groups: np.ndarray | None = None
) -> dict[str, Any]:
    """By a paired bootstrap: both are scored on the same resamples of the groups."""
    tallies = np.array([list(map(task.tally, examples, answers)) for task, answers in (model, rival)], float)
    tallies = np.array([summed_by_group(own, groups) for own in tallies])  # [2, groups, tallies]
    generator, count = np.random.default_rng(0), tallies.shape[1]
    draws = (np.bincount(generator.integers(count, size=count), minlength=count) for _ in range(RESAMPLES))
    totals = np.array([tallies.sum(1), *(draw @ tallies for draw in draws)])  # [1 + resamples, 2, tallies]
    ours, theirs = model[0].main_score(totals.T)
    low, high = np.quantile((ours - theirs)[1:], (0.025, 0.975))
    lead = {"value": float(ours[0] - theirs[0]), "low": float(low), "high": float(high)}
    return rival[0].metrics(examples, rival[1]) | {"lead": lead}


def in_words(comparison: Comparison) -> str:
    metric, parts = comparison["metric"], []
    for key, name in NAMES.items():
        if key in comparison:
            score, (lead, low, high) = comparison[key][metric], comparison[key]["lead"].values()
            parts.append(
                f"{name} {score:.4f} (the model's lead is {lead:+.4f}, 95% interval {low:+.4f} to {high:+.4f})"
            )
    return f"{metric} of {'; of '.join(parts)}"


class Verdict(NamedTuple):
    warns: bool
    text: str


def verdict(comparison: Comparison, searched: bool = False) -> Verdict:
    """What to conclude and to do next. `searched`: the model is from `ernie auto`."""
    key = "lookup" if "lookup" in comparison else "tfidf"
    name, constant, rival = NAMES[key], comparison["constant"]["lead"], comparison.get(key, {}).get("lead")
    remedy = "Try a longer --time_limit, or more labels." if searched else "Try `ernie auto`, which blends both."
    if (count := comparison.get("independent_documents", MIN_DOCUMENTS)) < MIN_DOCUMENTS:
        return Verdict(True, f"{count} independent documents are too few for a verdict. Score more labelled ones.")
    if constant["low"] <= 0:
        finding = "The model is no better than a constant answer" + ", within the noise" * (constant["value"] > 0)
        if rival and rival["high"] < 0:
            return Verdict(True, f"{finding}, and is behind {name}. {remedy}")
        behind = f" It is behind {name} too. {remedy}" if rival and rival["value"] < 0 else ""
        return Verdict(True, f"{finding}.{behind} Look at the labels with `ernie check`, or score more documents.")
    if not rival:
        return Verdict(False, "The model is clearly ahead of a constant answer.")
    if rival["value"] < 0:
        return Verdict(
            True, f"The model is behind {name}{', though within the noise' * (rival['high'] >= 0)}. {remedy}"
        )
    if rival["low"] > 0:
        return Verdict(False, f"The model is clearly ahead of {name}, and ready to try on new documents.")
    return Verdict(False, f"These documents cannot tell the model from {name}. {remedy}")


def announce(stage: str, comparison: Comparison, searched: bool = False) -> None:
    log.info("%s: %s.", stage, in_words(comparison))
    warns, text = verdict(comparison, searched)
    log.log(logging.WARNING if warns else logging.INFO, "%s: %s", stage, text)
