"""The tasks. Importing them needs no Paddle; a task imports its head when asked to build it."""

import dataclasses
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from ernie.tasks.base import Example, Prediction, Task
from ernie.tasks.classification import Classification
from ernie.tasks.fields import Fields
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
        Fields,
    )
}
DEFAULT_TASK = Classification.name


def task_named(name: str) -> type[Task]:
    if name not in TASKS:
        raise InputError(f"--task {name}: no such task. The tasks are {', '.join(TASKS)}.{suggest(name, TASKS)}")
    return TASKS[name]


def task_from(settings: dict[str, Any]) -> Task:
    """The inverse of `Task.settings`."""
    task = task_named(settings["name"])(**{name: value for name, value in settings.items() if name != "name"})
    hints = get_type_hints(type(task))
    for field in dataclasses.fields(task):
        if not _is_of_type(value := getattr(task, field.name), hints[field.name]):
            raise ValueError(f"{field.name} is {value!r:.40}")
        if hints[field.name] == list[str] and len(set(value)) < len(value):
            raise ValueError(f"one of the {field.name} is listed twice")
    return task


def _is_of_type(value: Any, hint: Any) -> bool:
    if isinstance(hint, UnionType):
        return any(_is_of_type(value, one) for one in get_args(hint))
    if get_origin(hint) is list:
        return isinstance(value, list) and all(_is_of_type(item, get_args(hint)[0]) for item in value)
    return isinstance(value, int | float if hint is float else get_origin(hint) or hint)


__all__ = ["DEFAULT_TASK", "TASKS", "Example", "Prediction", "Task", "task_from", "task_named"]
