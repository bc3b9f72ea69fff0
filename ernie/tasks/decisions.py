"""What turns a model's scores into answers to act on. Each decision is fitted on documents that the model did not learn
from, and stored in its task. `train` and `auto` both go through `decide`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ernie.tasks.base import Example, Prediction, Task
from ernie.tasks.fields import Fields
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.whole_text import WholeTextTask


@dataclass(frozen=True)
class Answered:
    """Labelled documents that a model did not learn from, and its answers."""

    task: Task
    examples: Sequence[Example]
    answers: list[Prediction]
    groups: np.ndarray | None = None  # [N], a number that documents share if they depend on each other


Decision = Callable[[Answered], Answered]


def decide(answered: Answered, decisions: Sequence[Decision]) -> Answered:
    """The task with these decisions fitted in turn, and the answers under it."""
    for decision in decisions:
        answered = decision(answered)
    return answered


def temperature(answered: Answered) -> Answered:
    """Scales the logits, so that answers given with probability 0.9 are right nine times in ten."""
    if not isinstance(answered.task, LabellingTask | Fields):
        return answered
    task, answers = answered.task.calibrated(answered.examples, answered.answers)
    return replace(answered, task=task, answers=answers)


def own_thresholds(answered: Answered) -> Answered:
    """The task's own thresholds, such as one for each label. They suit a head whose labels are calibrated unevenly."""
    task, answers = answered.task.tuned(answered.examples, answered.answers)
    return replace(answered, task=task, answers=answers)


def acceptance(precision: float | None, recurring: Callable[[Answered], Answered] | None = None) -> Decision:
    """Marks as `accepted` the answers that are right at least that often.

    Where some texts recur, `recurring` gives the answers that the model has for them once it has learnt them.
    """

    def decision(answered: Answered) -> Answered:
        if not (precision and isinstance(answered.task, LabellingTask | Fields)):
            return answered
        again = recurring(answered).answers if recurring else None
        task = answered.task.accepting(precision, answered.examples, answered.answers, answered.groups, again)
        return replace(answered, task=task, answers=list(map(task.restated, answered.answers)))

    return decision


def common_threshold(task: WholeTextTask, scores: np.ndarray, targets: np.ndarray) -> WholeTextTask:
    """One threshold for all labels, which suits calibrated scores [N, K]. Rows of NaN were not scored."""
    rows = ~np.isnan(scores[:, 0])
    return task.with_threshold(task.expected(scores[rows]), targets[rows]) if rows.any() else task
