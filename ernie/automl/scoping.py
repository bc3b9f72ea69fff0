"""Fits a blend's scope on familiar documents, each measured as if the blend had not learnt from it."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ernie.automl.options import NO_CLASS, SCOPE_RATE, SearchOptions
from ernie.automl.stages import Candidate
from ernie.inference.scope import Scope, measures_of
from ernie.linear.familiarity import ClassVectors, in_several_groups, known_share, word_counts
from ernie.linear.folds import covered
from ernie.linear.stacking import Stack
from ernie.options import TrainOptions
from ernie.splits import Splitter
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.multi_label import MultiLabel
from ernie.tasks.whole_text import WholeTextTask
from reader.labels import spelling
from reader.tables.table import listing
from tokenization.errors import InputError

if TYPE_CHECKING:
    from ernie.automl.problem import Problem

log = logging.getLogger(__name__)

WEIGHTS = (0.4, 2.0, 1.0, 1.0, 1.0)  # of the MEASURES in standard units; chosen on training files with classes withheld
ENOUGH_LABELLED = 200  # with fewer, a larger pool shows better what is familiar
MIN_DOCUMENTS = 4
FLOOR_RATE, FLOOR_MARGIN = 0.2, 0.7  # the least known share: that part of the rate's quantile, times this margin


class FittedScope(NamedTuple):
    scope: Scope | None  # unless it is off, or documents are too few
    scores: np.ndarray  # [texts], each one's `scope_score` out of fold; 1 where it has none
    strangers: list[int]  # the texts that it marks out of fold


class _Familiar(NamedTuple):
    """The documents that stand for the familiar ones."""

    rows: np.ndarray  # among the problem's texts and its pool
    stack: Stack
    scores: np.ndarray  # [rows, K]
    targets: np.ndarray  # [rows, K]; the pool's are the model's own answers
    splitter: Splitter


def scope_settings(task: LabellingTask, options: TrainOptions) -> tuple[float, str | None]:
    """The rate, and the label of the documents that belong to no class."""
    if not isinstance(options, SearchOptions):
        return 0.0, None
    rate = SCOPE_RATE if options.out_of_scope_rate is None else options.out_of_scope_rate
    if not options.out_of_scope_label:
        return rate, next((name for name in task.label_names if spelling(name) == NO_CLASS), None)
    if not rate:
        log.warning("--out_of_scope_label has no effect with --out_of_scope_rate 0.")
    if (index := task.label_set.find(options.out_of_scope_label)) is None:
        raise InputError(
            f"--out_of_scope_label {options.out_of_scope_label}: no document has it. The labels are "
            f"{listing(task.label_names)}. Correct the flag, or leave it out."
        )
    return rate, task.label_names[index]


def fit_scope(problem: Problem, task: WholeTextTask, candidates: Mapping[str, Candidate], stack: Stack) -> FittedScope:
    none = FittedScope(None, np.ones(len(problem)), [])
    if not (problem.scope_rate and len(problem.texts_and_pool) and isinstance(task, LabellingTask)):
        return none
    familiar = _pool(problem, task, candidates, stack) or _labelled(problem, candidates, stack)
    other = None if problem.other_label is None else task.label_names.index(problem.other_label)
    in_class = np.ones(len(familiar.rows), bool) if other is None else familiar.targets[:, other] < 0.5
    if in_class.sum() < MIN_DOCUMENTS:
        return none
    with_pool = bool(familiar.rows.max() >= len(problem))
    vocabulary, known = problem.texts.feature(("known words", with_pool), lambda: _known_words(problem, with_pool))
    vector_member = next((name for name in stack.weights if candidates[name].vectors is not None), None)
    classes = nearness = None
    if vector_member:
        vectors = np.asarray(candidates[vector_member].vectors)[familiar.rows]
        classes, nearness = _nearness(vectors, familiar, in_class & covered(vectors))
    measures = measures_of(known[familiar.rows], familiar.scores, other, nearness)
    measured = in_class & ~np.isnan(measures).any(1)
    if not measured.any():
        return none
    firsts = np.unique(problem.families[familiar.rows][measured], return_index=True)[1]
    reference = measures[measured][firsts]
    weights = np.array(WEIGHTS) * [1, _trust_in_scores(task, familiar.targets), 1, 1, 1]
    scope = Scope(
        problem.scope_rate,
        len(reference),
        _label_shares(problem, task, familiar),
        other,
        FLOOR_MARGIN * float(np.quantile(reference[:, 0], FLOOR_RATE * problem.scope_rate, method="lower")),
        vector_member if classes else None,
        familiar.stack,
        vocabulary,
        classes,
        weights / np.maximum(reference.std(0), [0.02, 1e-6, 1e-6, 1e-6, 1e-6]),
        np.zeros(0),
    )
    scope = replace(scope, reference=np.sort(scope.familiarity(reference)))
    own = (familiar.rows < len(problem)) & ~np.isnan(measures).any(1)
    texts, marks, scores = familiar.rows[own].tolist(), scope.marks_of(scope.familiarity(measures[own])), none.scores
    scores[texts] = [one["scope_score"] for one in marks]
    return FittedScope(scope, scores, [text for text, one in zip(texts, marks, strict=True) if not one["in_scope"]])


def _labelled(problem: Problem, candidates: Mapping[str, Candidate], stack: Stack) -> _Familiar:
    """A member that scored few texts is left out, or it would leave few to set the threshold by."""
    counts = {name: covered(candidates[name].out_of_fold).sum() for name in stack.weights}
    wide = {name: weight for name, weight in stack.weights.items() if 4 * counts[name] > max(counts.values())}
    stack = Stack(wide or stack.weights, stack.bias)
    scores = stack.scores({name: candidates[name].out_of_fold for name in stack.weights})
    return _Familiar(np.arange(len(problem)), stack, scores, problem.targets, problem.supervision.splitter)


def _pool(problem: Problem, task: LabellingTask, candidates: Mapping[str, Candidate], stack: Stack) -> _Familiar | None:
    name = next((name for name in reversed(stack.weights) if candidates[name].on_pool is not None), None)
    lacks_a_class = not problem.targets.any(0).all()  # whose documents would be strangers to the labelled ones
    if name is None or (len(problem.pool) <= min(len(problem), ENOUGH_LABELLED)):
        return None
    if len(problem) >= ENOUGH_LABELLED and not lacks_a_class:
        return None
    scores = np.asarray(candidates[name].on_pool)
    scores, rows = scores[covered(scores)], len(problem) + np.flatnonzero(covered(scores))
    best = scores.argmax(1)
    splitter = Splitter(np.unique(problem.families[rows], return_inverse=True)[1], best)
    own = Stack({name: 1.0}, np.zeros(len(task.label_names)))
    return _Familiar(rows, own, scores, np.eye(scores.shape[1], dtype=np.float32)[best], splitter)


def _known_words(problem: Problem, with_pool: bool) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of all words, and for each document the share of its words that other documents have.

    Where labelled documents stand for the familiar ones, a stranger in the pool must not make its words known.
    """
    texts = problem.texts_and_pool if with_pool else problem.texts
    counts = word_counts(texts.words)
    return counts.terms, known_share(counts, in_several_groups(counts, problem.families[: len(texts)]))


def _nearness(
    vectors: np.ndarray, familiar: _Familiar, usable: np.ndarray
) -> tuple[ClassVectors | None, np.ndarray | None]:
    """The classes of the `usable` documents, and [rows, 2] each document's nearness to those of the other folds."""
    if usable.sum() < MIN_DOCUMENTS:
        return None, None
    nearness = np.full((len(vectors), 2), np.nan)
    for train, scored in familiar.splitter.folds():
        if len(train := train[usable[train]]):
            nearness[scored] = ClassVectors.fit(vectors[train], familiar.targets[train]).nearness(vectors[scored])
    return ClassVectors.fit(vectors[usable], familiar.targets[usable]), nearness


def _trust_in_scores(task: LabellingTask, targets: np.ndarray) -> float:
    """A low best score marks a stranger among many classes. Between two, or where none is usual, it marks little."""
    labelled = float(targets.any(1).mean()) if isinstance(task, MultiLabel) else 1.0
    return (1 - 1.5 / len(task.label_names)) * max(0.0, 10 * labelled - 9)


def _label_shares(problem: Problem, task: LabellingTask, familiar: _Familiar) -> dict[str, float]:
    """By the file's rows, copies included."""
    copies = np.append(np.bincount(problem.text_of_row, minlength=len(problem)), np.ones(len(problem.pool)))
    scored = covered(familiar.scores)
    given = task.given(familiar.scores[scored])
    return dict(zip(task.label_names, np.average(given, 0, copies[familiar.rows][scored]).tolist(), strict=True))
