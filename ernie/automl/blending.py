"""From the candidates so far to a blend: its members' weights, and its decisions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ernie.automl.cascading import TOLERANCE, Cascade, fit_cascade
from ernie.automl.scoping import fit_scope
from ernie.automl.stages import BASELINE, Candidate
from ernie.inference.blend import BaseBlend, Blend
from ernie.inference.disputed import DisputedTexts
from ernie.linear.folds import covered
from ernie.linear.stacking import Stack, stack
from ernie.splits.near_duplicates import members_of
from ernie.tasks.calibration import fitted_temperature
from ernie.tasks.decisions import Answered, acceptance, common_threshold, decide
from ernie.tasks.intervals import Score
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.whole_text import WholeTextTask

if TYPE_CHECKING:
    from ernie.automl.problem import Problem

MAX_LOST_COVERAGE = 0.02  # by a cascade, under a precision target
MIN_STOCK_COPIES = 5
MAX_REPLAYED = 50  # families of near-duplicates that the finished members answer, for a precision target


@dataclass(frozen=True)
class Choice:
    blend: BaseBlend
    out_of_fold: np.ndarray  # [texts, K]
    shares: dict[str, float]  # how much each member moves the scores
    asked: dict[str, float] = field(default_factory=dict)  # the share of the text that an encoder reads, if not all

    @property
    def coverage(self) -> float:
        """Of a hierarchy, the mean over its levels."""
        found = getattr(self.blend.task, "acceptance", None) or {"coverage": 0.0}
        return float(np.mean([one["coverage"] for one in found.get("levels", [found])]))


def choose(problem: Problem, candidates: Mapping[str, Candidate]) -> Choice:
    """A member that scored few texts leaves few to support a precision target. It stays only if no coverage is lost."""
    if not problem.labels_suffice and (taught := [name for name, one in candidates.items() if one.on_pool is not None]):
        return _blend(problem, {taught[-1]: candidates[taught[-1]]})  # the latest has the most to go by
    choice = _blend(problem, candidates)
    sparsest = min(choice.blend.members, key=lambda name: covered(candidates[name].out_of_fold).sum())
    if not getattr(choice.blend.task, "acceptance", None) or not candidates[sparsest].expensive:
        return choice
    without = choose(problem, {name: one for name, one in candidates.items() if name != sparsest})
    has_more = covered(without.out_of_fold).sum() > covered(choice.out_of_fold).sum()
    return without if has_more and (without.coverage > choice.coverage or not choice.coverage) else choice


def score_alone(problem: Problem, candidate: Candidate) -> Score | None:
    """The out-of-fold score of a blend with this one member."""
    scores = {"own": candidate.out_of_fold}
    calibrated = _stack(problem, scores, []).scores(scores)
    return problem.score(common_threshold(problem.task, calibrated, problem.targets), calibrated)


def _stack(problem: Problem, out_of_fold: Mapping[str, np.ndarray], expensive: list[str]) -> Stack:
    if problem.labels_suffice or len(out_of_fold) > 1:
        stacked = stack(problem.task, problem.targets, out_of_fold, expensive, problem.supervision.weights)
    else:
        stacked = _tempered(problem, *next(iter(out_of_fold.items())))
    return replace(stacked, bias=stacked.bias + _class_bias(problem.task))


def _tempered(problem: Problem, name: str, scores: np.ndarray) -> Stack:
    """A stack of one member without a bias for each label, which would silence the classes that have no example."""
    rows, task = covered(scores), problem.task
    temperature = fitted_temperature(lambda one: float(task.losses(scores[rows] / one, problem.targets[rows]).sum()))
    return Stack({name: 1 / temperature}, np.zeros(scores.shape[1]))


def _class_bias(task: WholeTextTask) -> np.ndarray | float:
    """What a loss with --class_weights would have added to the logits."""
    weights = getattr(task, "class_weights", None)
    return np.log(np.maximum(weights, 1e-6)) if weights else 0.0


def _blend(problem: Problem, candidates: Mapping[str, Candidate]) -> Choice:
    names = [name for name in candidates if name != BASELINE] or [BASELINE]  # alone, it is the fastest model
    out_of_fold = {name: candidates[name].out_of_fold for name in names}
    stacked = _stack(problem, out_of_fold, [name for name, one in candidates.items() if one.expensive])
    task = common_threshold(problem.task, scores := stacked.scores(out_of_fold), problem.targets)
    scope = fit_scope(problem, task, candidates, stacked)
    whole = Cascade([], stacked, scope.scope, scores, scope.strangers, {})
    stacks = _growing_stacks(problem, candidates, stacked)
    if not (stacks and isinstance(task, LabellingTask)):
        return _decided(problem, task, candidates, whole)
    without = _decided(problem, task, candidates, whole) if problem.options.target_precision else None
    for tolerance in (TOLERANCE, TOLERANCE / 2, TOLERANCE / 4):
        choice = _decided(problem, task, candidates, fit_cascade(problem, task, candidates, stacks, tolerance))
        if not without or problem.spare_seconds < np.inf or choice.coverage >= without.coverage - MAX_LOST_COVERAGE:
            return choice
    assert without
    return without


def _growing_stacks(problem: Problem, candidates: Mapping[str, Candidate], whole: Stack) -> list[Stack]:
    """For a cascade: that of the cheap members, then with each expensive one in turn. Empty if it can have none."""
    cheap = [name for name, one in candidates.items() if not one.expensive and name != BASELINE]
    expensive = [name for name, one in candidates.items() if one.expensive and name in whole.weights]
    if not (problem.may_cascade and problem.labels_suffice and cheap and expensive):
        return []
    stacks = [
        _stack(problem, {name: candidates[name].out_of_fold for name in (*cheap, *expensive[:count])}, [])
        for count in range(len(expensive))
    ]
    return (
        [*stacks, whole]
        if all(set(expensive[:count]) <= one.weights.keys() for count, one in enumerate(stacks))
        else []
    )


def _decided(problem: Problem, task: WholeTextTask, candidates: Mapping[str, Candidate], cascade: Cascade) -> Choice:
    """The blend, with its acceptance fitted on the answers as they are served."""
    stacks, scores = [cascade.stack, *(one.stack for one in cascade.shortcuts)], cascade.out_of_fold
    stacks += [cascade.scope.stack] if cascade.scope else []
    members = {name: one.member for name, one in candidates.items() if any(name in own.weights for own in stacks)}
    columns = problem.options.named_columns
    blend = Blend(task, columns, members, cascade.stack, _disputed(problem), cascade.scope, cascade.shortcuts)
    if precision := problem.options.target_precision:
        is_stock = (np.bincount(problem.text_of_row) >= MIN_STOCK_COPIES) & covered(scores)  # it will come again
        expected = np.where(is_stock[:, None], _corrected(problem, blend, scores), scores)
        recurring = partial(_recurring, problem, blend, scores, cascade.strangers)
        decided = decide(problem.answered(task, expected, cascade.strangers), [acceptance(precision, recurring)])
        assert isinstance(decided.task, WholeTextTask)
        blend = replace(blend, own_task=decided.task)
    shares = cascade.stack.shares({name: one.out_of_fold for name, one in candidates.items()})
    return Choice(blend, scores, shares, cascade.asked)


def _disputed(problem: Problem) -> DisputedTexts | None:
    """Each gets the shares of its copies' labels, as if one more copy had the whole file's."""
    texts = np.flatnonzero(((problem.targets > 0) & (problem.targets < 1)).any(1))
    if not (problem.task.label_names and len(texts)):
        return None
    copies = np.bincount(problem.text_of_row)[texts, None]
    shares = (copies * problem.targets[texts].astype(float) + problem.targets.mean(0)) / (copies + 1)
    scores = problem.task.scores_for(np.clip(shares, 1e-6, 1 - 1e-6)) + _class_bias(problem.task)
    return DisputedTexts.of([problem.examples[text] for text in texts], scores)


def _recurring(problem: Problem, blend: Blend, out_of_fold: np.ndarray, strangers: list[int], _: Answered) -> Answered:
    """The answers that new rows would get, if they were drawn like the file's.

    A family of near-duplicates recurs among new rows, and the blend has learnt it, which its folds had not. So the
    blend answers one text of each large family. The others differ from that answer as their out-of-fold scores do.
    """
    rows_of = np.bincount(problem.text_of_row)
    families = [own for own in members_of(problem.duplicates) if rows_of[own].sum() > 1]
    families = [own for own in families if rows_of[own].sum() > 2 or np.ptp(problem.targets[own], 0).any()]
    families = sorted(families, key=lambda own: -rows_of[own].sum())[:MAX_REPLAYED]
    scores = out_of_fold.copy()
    if families:
        typical = np.array([own[(problem.targets[own] @ problem.targets[own].sum(0)).argmax()] for own in families])
        batch = problem.texts.feature("typical texts of families", lambda: problem.texts[typical])
        for own, text, learnt in zip(
            families, typical, replace(blend, disputed=None).decision_function(batch), strict=True
        ):
            scores[own] += learnt - np.nan_to_num(out_of_fold[text])
    return problem.answered(blend.task, _corrected(problem, blend, scores), strangers)


def _corrected(problem: Problem, blend: Blend, scores: np.ndarray) -> np.ndarray:
    """`scores` [texts, K], with the blend's own for the disputed texts among those that have any."""
    if not blend.disputed:
        return scores
    return np.where(covered(scores)[:, None], blend.disputed.corrected(problem.examples, scores), scores)
