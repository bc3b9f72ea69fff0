"""The tasks. Importing them needs no Paddle; a task imports its head when asked to build it."""

from typing import Any

from ernie.tasks.base import Example, Prediction, Task
from ernie.tasks.classification import Classification
from ernie.tasks.intent_slot import IntentSlot
from ernie.tasks.multi_label import MultiLabel
from ernie.tasks.multiple_choice import MultipleChoice
from ernie.tasks.pretraining import Pretraining
from ernie.tasks.punctuation import Punctuation
from ernie.tasks.regression import Regression
from ernie.tasks.span_qa import SpanQA
from ernie.tasks.token_labelling import TokenLabelling
from tokenization.errors import InputError, suggest

# Foreign weights with several heads count as the first task here that finds its own.
TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (
        Classification,
        Regression,
        MultiLabel,
        SpanQA,
        TokenLabelling,
        IntentSlot,
        Punctuation,
        MultipleChoice,
        Pretraining,
    )
}
DEFAULT_TASK = Classification.name


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise InputError(f"--task {name}: no such task. The tasks are {', '.join(TASKS)}.{suggest(name, TASKS)}")
    return TASKS[name]


def task_from(settings: dict[str, Any]) -> Task:
    """The inverse of `Task.settings`."""
    return task_named(settings["name"])(**{name: value for name, value in settings.items() if name != "name"})


__all__ = ["DEFAULT_TASK", "TASKS", "Example", "Prediction", "Task", "task_from", "task_named"]
