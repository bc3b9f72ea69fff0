"""What a review is about: the documents, any labels that they came with, and the names of the classes or fields."""

import hashlib
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ernie.automl.options import NO_CLASS
from ernie.inference.blend_folder import load_model
from ernie.inference.predictor import BasePredictor
from ernie.models.loading import locate_model
from ernie.reviewing.field_survey import survey
from ernie.reviewing.options import ReviewOptions
from ernie.tasks import Example
from ernie.tasks.fields import Fields
from ernie.tasks.labelling import LabellingTask
from reader.corpus import text_hash
from reader.label_cells import NO_SEPARATOR, read_label_lists
from reader.label_names import read_label_names
from reader.labels import label_key
from reader.options import ReadOptions
from reader.tables.columns import column_key
from reader.tables.table import listing
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Value = Any  # a label, a list of labels, or a list of values for each field
OWN_COLUMNS = ("id", "text", "textb", "file")  # of the decisions' file, as keys
MAX_SURVEYED = 100  # rows, which show how a sheet lists a field's values
LIST_MARK = re.compile(r"[;；|,，、&\n]|\band\b")


@dataclass(frozen=True)
class Material:
    task: str
    names: dict[str, str]  # of the classes or fields, each with its description or ""
    documents: list[Example]  # each text once, in random order; a document's number is its place here
    given: dict[int, Value]  # by number, the labels in the input
    rows: list[tuple[str | int, int]]  # the input's, copies included: the id and the number
    separator: str | None = None  # of a hierarchy
    model_time: float | None = None  # when the starting model was stored, if there is one
    has_acceptance: bool = False  # the model accepts some answers and not others, or marks some out of scope
    precision: float | None = None
    feature_columns: str | None = None
    seen_by_model: frozenset[int] = frozenset()  # the documents whose labels that model may have learnt

    @cached_property
    def keys(self) -> list[str]:
        """By number. A document's key stays the same whatever else the input holds."""
        return list(map(key_of, self.documents))

    def names_with(self, values: Iterable[Value]) -> dict[str, str]:
        """The names, and after them the classes that only these values have."""
        if self.task == Fields.name:
            return self.names
        labels = (label for value in values for label in ([value] if isinstance(value, str) else value))
        return self.names | {label: "" for label in labels if label not in self.names}

    def example(self, number: int, value: Value) -> Example:
        return self.documents[number]._replace(label=value)


def key_of(example: Example) -> str:
    return f"k{text_hash(example).hex()}"  # a spreadsheet would take 123e4567 for a number


def read_material(options: ReviewOptions) -> Material:
    model = load_model(options.for_loading(options.model)) if options.model else None
    task, names = _task_of(options, model), _names_of(options, model)
    read_options = model.reading(options.read_options) if model else options.read_options
    rows = list((_read_fields if task == Fields.name else _read_classes)(options, read_options, task, names))
    if task == Fields.name:
        if rows[0].label and not (options.label_names or model):
            names = dict.fromkeys(rows[0].label, "")
        if taken := [name for name in names if column_key(name) in OWN_COLUMNS]:
            raise InputError(
                f"A field cannot be named {listing(taken)} here, as the decisions have that column. Rename it."
            )
    else:
        rows = _spelt_as_named(rows, names, str(options.input))
        names |= {label: "" for label in sorted({label for row in rows for label in row.label}) if label not in names}
    if len(names) < (1 if task == Fields.name else 2):
        kind = "fields" if task == Fields.name else "classes"
        raise InputError(f"{options.input} does not say what the {kind} are. Give --label_names, or a trained --model.")

    values = _field_values(rows) if task == Fields.name else [_label_of(row, task) for row in rows]
    seed, hashes = str(options.random_seed).encode(), list(map(text_hash, rows))
    firsts = {key: row for row, key in reversed(list(enumerate(hashes)))}
    order = sorted(firsts, key=lambda key: hashlib.sha256(seed + key).digest())
    numbers = {key: number for number, key in enumerate(order)}
    given = _given(rows, values, [numbers[key] for key in hashes])
    acceptance = getattr(model and model.task, "acceptance", None)
    return Material(
        task,
        names,
        [rows[firsts[key]]._replace(label=None) for key in order],
        given,
        [(row.id, numbers[key]) for row, key in zip(rows, hashes, strict=True)],
        options.hierarchy_separator or getattr(model and model.task, "hierarchy_separator", None),
        locate_model(str(options.model)).stat().st_mtime if model else None,
        bool(acceptance or getattr(model, "scope", None)),
        options.target_precision or (acceptance and acceptance["precision"]),
        model.columns.get("feature_columns") if model else None,
        frozenset(given if model else ()),
    )


def _given(rows: list[Example], values: list[Value], numbers: list[int]) -> dict[int, Value]:
    """Of copies, the first that has a label counts."""
    given, places = dict[int, Value](), list[str]()
    for row, value, number in zip(rows, values, numbers, strict=True):
        if value and given.setdefault(number, value) != value:
            places.append(row.place)
    if places:
        log.warning(
            "%s: an earlier row has this text with another label, which is the one that is used. That holds for %d "
            "row(s) in all; `ernie check` lists them.", places[0], len(places),
        )  # fmt: skip
    return dict(sorted(given.items(), reverse=True))  # in no order of the input's, since learners keep the last ones


def _task_of(options: ReviewOptions, model: BasePredictor | None) -> str:
    task = options.task or (model.task.name if model else "classification")
    if model and not isinstance(model.task, LabellingTask | Fields):
        raise InputError(f"--model {options.model}: it is for {model.task.name}. Give one for labels or for fields.")
    if model and task != model.task.name:
        raise InputError(f"--task {task}: the model is for {model.task.name}. Leave the flag out.")
    if options.hierarchy_separator and task != "classification":
        raise InputError(f"--hierarchy_separator is for one label a document, and the task is {task}. Leave it out.")
    return task


def _names_of(options: ReviewOptions, model: BasePredictor | None) -> dict[str, str]:
    has_fields = options.task == Fields.name or isinstance(model and model.task, Fields)
    names = read_label_names(options.label_names, options.encoding, at_least=1) if options.label_names else {}
    if has_fields and options.label_column and not (names or model):
        return dict.fromkeys(map(str.strip, options.label_column.split(",")), "")
    if not model:
        return names
    own = [field.name for field in model.task.schema] if has_fields else model.task.label_names
    described = {label_key(name): description for name, description in names.items()}
    further = {name: text for name, text in names.items() if label_key(name) not in set(map(label_key, own))}
    return {name: described.get(label_key(name), "") for name in own} | further


def _read_fields(
    options: ReviewOptions, read_options: ReadOptions, _: str, names: Mapping[str, str]
) -> Iterator[Example]:
    named = {"label_column": ",".join(names)} if names else {}
    read_options = replace(read_options, label_column=None, preferred={**read_options.preferred, **named})
    if options.label_column and not (options.label_names or options.model):  # a comma may be part of a column's name
        read_options = replace(read_options, preferred={"label_column": options.label_column})
    return Fields.read(str(options.input), read_options, False if Path(str(options.input)).is_dir() else None)


def _read_classes(
    options: ReviewOptions, read_options: ReadOptions, task: str, names: Mapping[str, str]
) -> Iterator[Example]:
    """Each with a list of labels. Where the classes are named, only subfolders of those names are classes."""
    path, known = str(options.input), set(map(label_key, names))
    if task == "classification":
        read_options = replace(read_options, label_separator=read_options.separator or NO_SEPARATOR)
    is_inbox = Path(path).is_dir() and bool(names)
    for record, labels in read_label_lists(path, read_options, False if is_inbox else None, None):
        example = Example.of_record(record, path, labels or [])
        if is_inbox and example.file:
            folders = Path(example.file).relative_to(path).parts[:-1]
            example = example._replace(label=[name for name in folders[:1] if label_key(name) in known])
        if task == "classification" and len(example.label) > 1:
            raise InputError(f"{example.place}: this row has several labels. Give --task multi_label.")
        yield example


def _spelt_as_named(rows: list[Example], names: Mapping[str, str], path: str) -> list[Example]:
    by_key = {label_key(name): name for name in (NO_CLASS, *names)}
    labels = {label for row in rows for label in row.label}
    if names and labels and not any(label_key(label) in by_key for label in labels):
        log.warning("%s: its labels %s are none of the classes, so they are ignored.", path, listing(sorted(labels)))
        return [row._replace(label=[]) for row in rows]
    spelt = {label: label if label in names else by_key.get(label_key(label), label) for label in labels}
    return [row._replace(label=sorted({spelt[label] for label in row.label})) for row in rows]


def _label_of(row: Example, task: str) -> Value:
    return (row.label[0] if task == "classification" else row.label) if row.label else None


def _field_values(rows: list[Example]) -> list[Value]:
    """Each cell is split as training would split it. None for a row whose cells are all empty."""
    filled = [row for row in rows if any((row.label or {}).values())]
    surveys = survey(filled[:: 1 + len(filled) // MAX_SURVEYED])[0] if filled else []
    fields = {  # as text, a date or a number stays as it was typed
        one.field.name: one.field if one.field.type == "choice" else replace(one.field, type="text") for one in surveys
    }

    def values(name: str, cell: str | list[str], text: str) -> list[str]:
        if isinstance(cell, list):
            return cell
        if not LIST_MARK.search(cell):
            return [cell] if cell else []
        return [value.shown for value in fields[name].values(cell, text)]

    return [
        {name: values(name, cell, row.text) for name, cell in row.label.items()}
        if any((row.label or {}).values())
        else None
        for row in rows
    ]
