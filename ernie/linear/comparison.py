"""A model beside the baselines on the same documents, as metrics.json holds it and in words."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ernie.linear.baseline import Baseline, constant_answer, most_documents
from ernie.tasks import Example, Prediction
from ernie.tasks.intervals import TalliedTask, summed_by_group
from ernie.tasks.regression import Regression
from ernie.tasks.whole_text import WholeTextTask

log = logging.getLogger(__name__)

RESAMPLES, RESAMPLES_AT_ONCE = 2000, 100
LOSERS_ERROR = 4  # times its usual one; with 3, equal regressions get a verdict in up to 8% of small simulated files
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
    """The rival's metrics, and the model's `lead` in the main one."""
    tallies = np.array([list(map(task.tally, examples, answers)) for task, answers in (model, rival)], float)
    wins = _wins_in_correlation if isinstance(model[0], Regression) else _wins_in_counts
    lead = paired_lead(tallies.swapaxes(0, 1), model[0].main_score, groups, wins)
    return rival[0].metrics(examples, rival[1]) | {"lead": lead}


def _wins_in_counts(tallies: np.ndarray) -> np.ndarray:
    """For tallies that begin with what is right, and go on with what that is divided by."""
    wins = np.full((2, *tallies.shape[1:]), max(tallies.max((1, 2)).mean(), 1))
    wins[0, 1, 0] = wins[1, 0, 0] = 0
    return wins


def _wins_in_correlation(tallies: np.ndarray) -> np.ndarray:
    """The true value is a standard deviation above the mean. The winner hits it, and the loser misses it."""
    total = tallies.sum(0).T  # [tallies, 2]
    means = total[1:3] / total[0]
    deviations = np.sqrt(np.maximum(total[3:5] / total[0] - means**2, 0))
    correlations = (total[5] / total[0] - means.prod(0)) / np.maximum(deviations.prod(0), 1e-6)
    misses = LOSERS_ERROR * np.sqrt(np.maximum(1 - correlations**2, 1e-4)) * (1 - np.eye(2))  # in standard deviations
    gold, found = np.broadcast_arrays(means[0] + deviations[0], means[1] + deviations[1] * (1 - misses))
    return tallies[:, 0, 0].mean() * np.stack([gold**0, gold, found, gold**2, found**2, gold * found], -1)


def paired_lead(
    tallies: np.ndarray,
    score: Callable[[np.ndarray], np.ndarray],
    groups: np.ndarray | None = None,
    wins: Callable[[np.ndarray], np.ndarray] = _wins_in_counts,
) -> dict[str, float]:
    """The first model's lead in `score`, with its 95% interval. `tallies` is [documents, 2 models, tallies].

    Both are scored under the same random weights of the groups (the Bayesian bootstrap). Resampling alone is certain
    of whatever a few documents agree on, so `wins` imagines two more groups of the usual size [2, 2 models, tallies],
    of which each model wins one. For accuracy, the interval then excludes 0 where McNemar's mid-p test rejects.
    """
    by_group, generator = summed_by_group(tallies, groups), np.random.default_rng(0)
    distinct, copies = np.unique(np.concatenate([by_group, wins(by_group)]), axis=0, return_counts=True)
    draws = (
        generator.standard_gamma(copies, (RESAMPLES_AT_ONCE, len(copies)))
        for _ in range(RESAMPLES // RESAMPLES_AT_ONCE)
    )
    totals = np.concatenate([[by_group.sum(0)], *(np.tensordot(weights, distinct, 1) for weights in draws)])
    leads = np.subtract(*score(totals.T))  # [1 + resamples]
    value, (low, high) = leads[0], np.quantile(leads[1:], (0.025, 0.975))
    return {"value": float(value), "low": float(min(low, value)), "high": float(max(high, value))}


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
