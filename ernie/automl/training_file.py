"""Reads the training file of `auto` and `audit`, and infers the task from its labels."""

import logging
from collections import deque
from dataclasses import replace

from ernie.options import TrainOptions
from ernie.runtime.logs import silenced
from ernie.tasks import TASKS, Example, task_named
from ernie.tasks.classification import Classification
from ernie.tasks.multi_label import MultiLabel
from ernie.tasks.regression import Regression
from ernie.tasks.whole_text import WholeTextTask
from reader.label_cells import SeveralLabels, look_like_numbers
from reader.records import ReadOptions
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def read_training_file(options: TrainOptions) -> tuple[type[WholeTextTask], list[Example]]:
    """Without --task, the labels tell it."""
    if not options.train_set:
        raise InputError("No file was chosen. Give --train_set.")

    def read(task: type[WholeTextTask], read_options: ReadOptions = options.read_options) -> list[Example]:
        return list(task.read(str(options.train_set), read_options, True, options.max_train_examples))

    if options.task:
        if not issubclass(task := task_named(options.task), WholeTextTask):
            names = ", ".join(name for name, one in TASKS.items() if issubclass(one, WholeTextTask))
            raise InputError(f"--task {options.task}: this command is for {names}. Use `ernie train`.")
        return task, read(task)
    try:
        examples = read(Classification)
    except InputError as error:
        if not (isinstance(error, SeveralLabels) or _has_several_labels(options)):
            raise
        log.info("Rows have several labels, so the task is multi_label.")
        return MultiLabel, read(MultiLabel)
    labels = {example.label for example in examples}
    amounts = len(labels) > max(20, len(examples) / 2) and all(label.lstrip("-").isdigit() for label in labels)
    if not (amounts or look_like_numbers(labels)):
        return Classification, examples
    log.info("The labels are many different numbers, so the task is regression.")
    with silenced("reader"):
        return Regression, read(Regression)


def _has_several_labels(options: TrainOptions) -> bool:
    """In some row, past those without any."""
    lenient = replace(options.read_options, on_bad_row=lambda *_: None)
    try:
        with silenced("reader"):
            deque(Classification.read(str(options.train_set), lenient, True, options.max_train_examples), 0)
    except InputError as error:
        return isinstance(error, SeveralLabels)
    return False
