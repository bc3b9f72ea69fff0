"""Reads the training file of `auto` and `audit`, and infers the task from its labels."""

import logging
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

from ernie.linear.column_features import values_of
from ernie.options import TrainOptions
from ernie.runtime.logs import silenced
from ernie.tasks import TASKS, Example, task_named
from ernie.tasks.classification import Classification
from ernie.tasks.fields import Fields
from ernie.tasks.intervals import TalliedTask
from ernie.tasks.multi_label import MultiLabel
from ernie.tasks.regression import Regression
from ernie.tasks.whole_text import WholeTextTask
from reader.column_types import Column, TypedCells, chosen_types, infer_column
from reader.label_cells import SeveralLabels
from reader.label_numbers import MAX_NUMBERED_CLASSES, are_quantities, number_in
from reader.records import ReadOptions
from reader.tables.table import excerpt
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def read_training_file(
    options: TrainOptions, only_labelled_rows: bool = False
) -> tuple[type[TalliedTask], list[Example]]:
    """The task and the examples. Without --task, the task is inferred from the labels."""
    if not options.train_set:
        raise InputError("No file was chosen. Give --train_set.")
    if options.read_options.features and options.task and issubclass(task_named(options.task), Fields):
        raise InputError("--feature_columns: fields are found in the document alone. Leave the flag out.")
    task, examples = _task_and_examples(options, replace(options.read_options, only_labelled_rows=only_labelled_rows))
    return task, with_column_types(examples, options)


def with_column_types(examples: list[Example], options: TrainOptions) -> list[Example]:
    """Settles the types of --feature_columns on all the rows, before any is held out, and logs them."""
    names, flag = options.read_options.features, getattr(options, "column_types", None)
    chosen, columns = chosen_types(flag, names), []
    for name in names:
        cells = {example.place: (example.cells or {})[name] for example in examples}
        columns.append(infer_column(name, cells, chosen.get(name), options.date_order, log.warning))
        if len(set(cells.values())) == 1:
            log.warning("--feature_columns: %s is the same in every row, so it teaches nothing.", excerpt(name))
    if not columns:
        return examples
    log.info("Further columns: %s.", ", ".join(f"{column.name} ({column.type})" for column in columns))
    return [example._replace(cells=TypedCells(example.cells or {}, columns)) for example in examples]


def check_cells(examples: Sequence[Example], training: Sequence[Example]) -> None:
    """Refuses a cell that is not of the type that its column has in `training`, before any time is spent."""
    for column in column_types_of(training):
        values_of(column, examples)


def column_types_of(examples: Sequence[Example]) -> Sequence[Column]:
    """Those that `with_column_types` gave them, if any."""
    return getattr(examples[0].cells, "columns", ()) if examples else ()


def _task_and_examples(options: TrainOptions, read_options: ReadOptions) -> tuple[type[TalliedTask], list[Example]]:
    def read(task: type[TalliedTask]) -> list[Example]:
        return list(task.read(str(options.train_set), read_options, True, options.max_train_examples))

    if options.task:
        if not issubclass(task := task_named(options.task), WholeTextTask | Fields):
            names = ", ".join(name for name, one in TASKS.items() if issubclass(one, WholeTextTask | Fields))
            raise InputError(f"--task {options.task}: this command is for {names}. Use `ernie train`.")
        return task, read(task)
    try:
        with silenced("reader.label_cells"):  # it would ask whether this is a regression, which is decided below
            examples = read(Classification)
    except InputError as error:
        if not (isinstance(error, SeveralLabels) or _has_several_labels(options)):
            raise
        log.info("Rows have several labels, so the task is multi_label.")
        return MultiLabel, read(MultiLabel)
    rows_by_label = Counter(example.label for example in examples)
    if are_quantities(rows_by_label):
        log.info(
            "The labels are many different numbers, so the task is regression. "
            "If they are codes, give --task classification."
        )
        with silenced("reader"):  # the first reading has shown the file's warnings
            return Regression, read(Regression)
    if len(rows_by_label) > MAX_NUMBERED_CLASSES and all(number_in(label) is not None for label in rows_by_label):
        log.info(
            "The labels are %d numbers that look like codes, so the task is classification. "
            "If they are quantities, give --task regression.",
            len(rows_by_label),
        )
    return Classification, examples


def _has_several_labels(options: TrainOptions) -> bool:
    """Whether any row has several labels. Rows without a label, which multi_label allows, are passed over."""
    lenient = replace(options.read_options, on_bad_row=lambda *_: None)
    try:
        with silenced("reader"):
            deque(Classification.read(str(options.train_set), lenient, True, options.max_train_examples), 0)
    except InputError as error:
        return isinstance(error, SeveralLabels)
    return False
