"""Chooses where a blend's cheaper members may answer alone.

Asking an encoder about a document costs time, and not asking has a regret: the score that the blend expects to lose
by the cheaper answer. That needs no label, so it varies far less than a count of mistakes. One price of time, in
regret, then sets every shortcut's margin.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ernie.automl.scoping import fit_scope
from ernie.automl.stages import Candidate
from ernie.inference.cascade import Shortcut
from ernie.inference.scope import Scope
from ernie.linear.folds import covered
from ernie.linear.stacking import Stack
from ernie.tasks.labelling import LabellingTask

if TYPE_CHECKING:
    from ernie.automl.problem import Problem

TOLERANCE = 0.001  # of the main metric may be expected to be lost
# A file of this size gets half the tolerance: a small one may hold none of the mistakes that an encoder would mend.
HALVING_DOCUMENTS = 200
MIN_DOCUMENTS = 50  # with out-of-fold scores from the next member, to set a margin by
MIN_DOUBTED = 15  # training documents must fall below the first margin; with fewer, chance would set it
DRIFT_SHARE = 0.05  # of the squared difference in probabilities counts as regret, or few documents would have any
ASKED_RATES = 3  # times the out-of-scope rate: so many of the strangest documents go to the encoder that judges scope
PRICES = np.append(0, np.geomspace(1e-4, 30, 50))  # in regret, of the time that the first encoder takes for a document


class Cascade(NamedTuple):
    shortcuts: list[Shortcut]
    stack: Stack  # which answers the rest
    scope: Scope | None
    out_of_fold: np.ndarray  # [texts, K], as it is served; NaN where its last stack has none
    strangers: list[int]  # the texts that it marks out of fold
    asked: dict[str, float]  # by expensive member, the share of its time for all documents that it spends
    regret: float = 0.0


@dataclass(frozen=True)
class _Step:
    """A stack, and the expensive member that comes after it."""

    shortcut: Shortcut
    scores: np.ndarray  # [texts, K]
    margins: np.ndarray  # [texts]
    scope_scores: np.ndarray  # [texts]
    next_member: str
    seconds: np.ndarray  # [texts], of that member
    regrets: np.ndarray  # [texts], NaN where that member has no scores
    min_doubted: int  # so many of the texts with the least margins go on to it


def fit_cascade(
    problem: Problem,
    task: LabellingTask,
    candidates: Mapping[str, Candidate],
    stacks: Sequence[Stack],
    tolerance: float,
) -> Cascade:
    """Each of `stacks` has one expensive member more than the one before, and the first has none."""
    out_of_fold = {name: one.out_of_fold for name, one in candidates.items()}
    scores = [one.scores(out_of_fold) for one in stacks]
    has_vectors = [any(candidates[name].vectors is not None for name in one.weights) for one in stacks]
    judge = has_vectors.index(True) if any(has_vectors) else 0  # from this stack on, one scope serves
    scopes = [fit_scope(problem, task, candidates, one) for one in stacks[: judge + 1]]

    steps, best = list[_Step](), scores[-1]
    for at in reversed(range(len(stacks) - 1)):
        [name] = (one for one in stacks[at + 1].weights if candidates[one].expensive and one not in stacks[at].weights)
        own = scopes[at] if at < judge else None
        shortcut = Shortcut(stacks[at], 0.0, own.scope if own else None, ASKED_RATES * problem.scope_rate)
        scope_scores = own.scores if own else np.ones(len(problem))
        seconds = candidates[name].speed.seconds(problem.lengths)
        steps.insert(
            0,
            _Step(
                shortcut,
                scores[at],
                task.margins(np.nan_to_num(scores[at])),
                scope_scores,
                name,
                seconds,
                _regrets(task, scores[at], best),
                0 if at else MIN_DOUBTED,
            ),
        )
        best = np.where(covered(best)[:, None], best, scores[at])

    whole = Cascade([], stacks[-1], scopes[judge].scope, scores[-1], scopes[judge].strangers, {})

    def seconds_of(cascade: Cascade) -> float:
        return sum(cascade.asked[step.next_member] * step.seconds.mean() for step in steps)

    trials = [_at_price(whole, steps, price) for price in PRICES]
    tolerance *= len(problem) / (len(problem) + HALVING_DOCUMENTS)
    chosen = min((one for one in trials if one.regret <= tolerance), key=seconds_of, default=trials[0])
    scored = int((~np.isnan(steps[0].regrets)).sum())

    def is_fast(cascade: Cascade) -> bool:
        """With room for two standard errors of the share that is asked."""
        asked = cascade.asked[steps[0].next_member]
        error = np.sqrt((1 - min(asked, 1)) / max(asked * scored, 1))
        return seconds_of(cascade) * (1 + 2 * error) <= problem.spare_seconds

    if is_fast(chosen):
        return chosen
    # For --min_speed, the cheap members may judge scope alone, which leaves the encoder's time for doubtful answers.
    first, *later = (replace(one, shortcut=replace(one.shortcut, scope=None), min_doubted=0) for one in steps)
    by_words = whole._replace(scope=scopes[0].scope, strangers=scopes[0].strangers)
    trials += [_at_price(by_words, [first, *later], price) for price in PRICES]
    # The most doubtful texts have nearly the same regret, so a price takes all of them or none. These take some.
    counts = np.unique(np.geomspace(1, len(problem), len(PRICES)).astype(int)).tolist()
    trials += [_at_price(by_words, [replace(first, min_doubted=count), *later], PRICES[-1]) for count in counts]
    fast = list(filter(is_fast, trials))
    return min(fast, key=lambda one: one.regret) if fast else min(trials, key=seconds_of)


def _at_price(whole: Cascade, steps: Sequence[_Step], price: float) -> Cascade:
    """The cascade that asks a member wherever the regret that this saves is worth its time."""
    shortcuts, served, asked, regret = [], whole.out_of_fold.copy(), {}, 0.0
    reaches = scored = covered(steps[0].scores)
    is_cleared = np.zeros(len(scored), bool)  # by a shortcut's own scope
    for step in steps:
        margins, known = step.margins, reaches & ~np.isnan(step.regrets)
        free = known & step.shortcut.is_sure(margins, step.scope_scores)
        if free.any() and known.sum() >= MIN_DOCUMENTS * reaches.mean():
            gains = step.regrets[free] - price * step.seconds[free] / max(steps[0].seconds.mean(), 1e-9)
            shortcut = replace(step.shortcut, min_margin=_best_margin(margins[free], gains, step.min_doubted))
            if (sure := reaches & shortcut.is_sure(margins, step.scope_scores)).any():
                regret += reaches.sum() / scored.sum() * (step.regrets * sure)[known].mean()
                served[sure], reaches = step.scores[sure], reaches & ~sure
                is_cleared |= sure & bool(shortcut.scope)
                shortcuts.append(shortcut)
        asked[step.next_member] = float(step.seconds[reaches].sum() / max(step.seconds[scored].sum(), 1e-9))
    served[~covered(whole.out_of_fold)] = np.nan  # or the easy documents would count for too much
    strangers = [text for text in whole.strangers if not is_cleared[text]]
    return whole._replace(shortcuts=shortcuts, out_of_fold=served, strangers=strangers, asked=asked, regret=regret)


def _regrets(task: LabellingTask, scores: np.ndarray, better: np.ndarray) -> np.ndarray:
    """[N], each document's part in the main metric that is lost by `scores`, if `better` has the true probabilities."""
    known = covered(scores) & covered(better)
    chances, given = task.expected(better[known]), task.given(better[known])
    worth = chances - getattr(task, "thresholds", 0.0)  # of giving a label
    lost = (worth * given).sum(1) - (worth * task.given(scores[known])).sum(1)
    drift = DRIFT_SHARE * np.square(chances - task.expected(scores[known])).sum(1)
    regrets = np.full(len(scores), np.nan)
    regrets[known] = (lost + drift) / max(given.sum(1).mean(), 0.1)
    return regrets


def _best_margin(margins: np.ndarray, gains: np.ndarray, least: int) -> float:
    """Asking about the documents below it gains most. They are at least `least`, or a third of all."""
    order = np.argsort(margins)
    asked = max(int(np.append(0, np.cumsum(gains[order])).argmax()), min(least, len(order) // 3))
    ends = np.concatenate([[0], margins[order], [2 * margins.max() + 1]])
    return float(ends[asked : asked + 2].mean()) if asked else 0.0
