"""Label Studio's exports. Its full JSON is flattened as JSON-MIN and CSV are: a column for each control."""

import logging
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any

from reader.tables.columns import column_key, is_usual
from reader.tables.literals import literal_in
from reader.tables.table import Problem, Row, Table, excerpt, listing
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

_MARKS = {"annotation_id", "annotator", "lead_time"}  # columns that every flat export has
_BOOKKEEPING = {*_MARKS, "id", "created_at", "updated_at", "agreement", "history", ""}
_ROWS_SEARCHED = 100
_WHOLE_TASK = "all"  # the annotation_id of a row that `flattened` made of all of a task's annotations
CLASS_KEYS = ("choices", "taxonomy", "rating", "number")  # under which a control stores a whole text's label


def flattened(task: Any) -> Any:
    """A task of the full export as one flat row. Anything else is left as it is."""
    if not (isinstance(task, dict) and isinstance(task.get("data"), dict)) or "text" in task:
        return task
    if not task.keys() & {"annotations", "completions", "predictions"}:
        return task
    try:
        listed = task.get("annotations") or task.get("completions") or []
        done = [one for one in listed if not (one.get("was_cancelled") or one.get("skipped"))]
        answers = [_by_control(one["result"]) for one in [one for one in done if one.get("ground_truth")] or done]
    except (AttributeError, KeyError, TypeError):
        return Problem("the annotations are not as Label Studio writes them", "Export the project again")
    controls: dict[str, object] = {}
    for name in (name for answer in answers for name in answer):
        first, *others = (answer.get(name, []) for answer in answers)
        agreed = all(_essence(other) == _essence(first) for other in others)
        controls[name] = first if agreed else Problem("differs between annotators", "Mark one as the ground truth")
    # A label that came with the imported data must not pass for the annotators'.
    data = {f"_data_{key}" if is_usual("label", key) else key: value for key, value in task["data"].items()}
    controls = {f"{name}_annotation" if name in data else name: value for name, value in controls.items()}
    identity = {"id": task["id"]} if "id" in task else {}
    marks = dict.fromkeys(sorted(_MARKS), "1") | {"annotation_id": _WHOLE_TASK}
    return data | identity | controls | (marks if done else dict.fromkeys(marks))


def _by_control(results: list[dict[str, Any]]) -> dict[str, list[Any]]:
    values: dict[str, list[Any]] = {}
    for result in results:
        if "value" in result:  # a relation has none
            values.setdefault(str(result.get("from_name", "label")), []).append(dict(result["value"]))
    return values


def _essence(values: list[dict[str, Any]]) -> list[str]:
    """The same whatever the order in which things were clicked."""
    return sorted(
        str([sorted(map(str, part)) if isinstance(part, list) else part for _, part in sorted(value.items())])
        for value in values
    )


def is_export(table: Table) -> bool:
    return set(table.columns) >= _MARKS


def with_annotations(table: Table) -> Table:
    """In a flat export, each control's cell becomes a list, and is a problem where nobody has annotated.

    Controls may have any name, so all spans are also given as `spans`, and a lone control of classes as `label`.
    """
    own = {column_key(name): name for name in _BOOKKEEPING if name not in table.columns}  # a sheet may respell them
    columns = [own.pop(column_key(name), name) for name in table.columns]
    if not set(columns) >= _MARKS:
        return table
    table = replace(table, columns=columns)
    head, table = table.peek(_ROWS_SEARCHED)
    if "id" in table.columns:
        table = replace(table, rows=_one_row_per_task(table))
    kinds = _kinds(table.columns, head)
    spans = [name for name, found in kinds.items() if "spans" in found]
    plain = [name for name in kinds if name not in spans]
    named = [name for name in plain if is_usual("label", name)]
    classes = named + [name for name in plain if "label" in kinds[name] and name not in named]
    if len(plain) == 1 and any(is_usual("text", name) for name in table.columns):
        classes = classes or (plain if any(cells[table.columns.index("annotation_id")] for cells in head) else [])
    for name in (*spans, *classes):
        table = table.with_column(name, partial(_cell, table.columns.index(name), table.columns.index("annotation_id")))
    if spans:
        table = table.with_column("spans", partial(_all_spans, list(map(table.columns.index, spans))))
    if len(classes) == 1 and not named and "label" not in table.columns:
        table = table.with_column("label", itemgetter(table.columns.index(classes[0])))
    return table


def _kinds(columns: list[str], head: list[Sequence[object]]) -> dict[str, set[str | None]]:
    """For each column that may be a control's, what its cells hold."""
    return {
        name: {_kind(cells[index]) for cells in head}
        for index, name in enumerate(columns)
        if name not in _BOOKKEEPING and not is_usual("text", name) and not name.startswith("_data_")
    }


def _one_row_per_task(table: Table) -> Iterator[Row]:
    """A flat export has a row for each annotation. A task's rows may lie far apart, so they are held in memory."""
    annotation = table.columns.index("annotation_id")
    # Exports that were joined may use an id twice, for different texts.
    identity = [index for index, name in enumerate(table.columns) if name == "id" or is_usual("text", name)]
    compared = [index for index, name in enumerate(table.columns) if name not in _BOOKKEEPING]
    tasks: dict[object, Row] = {}
    for line, cells in table.rows:
        if isinstance(cells, Problem) or cells[annotation] in (None, "", _WHOLE_TASK):
            if tasks:
                tasks[len(tasks)] = line, cells
            else:
                yield line, cells
            continue
        row: list[Any] = list(cells)
        first: Any = tasks.setdefault(tuple(_tidy(row[index]) for index in identity), (line, row))[1]
        for index in compared:
            if first[index] != row[index] and _answer(first[index]) != _answer(row[index]):
                first[index] = Problem("differs between annotators", "Mark one as the ground truth, and export JSON")
    yield from tasks.values()


def _answer(cell: object) -> object:
    value = _parsed(cell)
    values = value if isinstance(value, list) else [] if value in (None, "") else [value]
    return _essence([one if isinstance(one, dict) else {"choices": [_tidy(one)]} for one in values])


def _tidy(cell: object) -> str:
    return " ".join(unicodedata.normalize("NFC", str(cell)).split())


def check_label_column(where: str, table: Table, chosen: str) -> Table:
    """Refuses a label column that was chosen by its name, if it seems to have come with the imported data.

    A flat export does not mark the annotators' columns. Where nothing tells them apart, a warning names the others.
    """
    columns = table.columns
    if not is_export(table):
        return table
    head, table = table.peek(_ROWS_SEARCHED)
    cells_of = {name: [cells[index] for cells in head] for index, name in enumerate(columns)}
    if _WHOLE_TASK in cells_of["annotation_id"]:
        return table
    kinds = _kinds(columns, head)
    is_copy = chosen == columns[-1] and any(cells_of[name] == cells_of[chosen] for name in kinds if name != chosen)
    others = [name for name in kinds if name != chosen and "spans" not in kinds[name]]
    # JSON-MIN writes the imported data, the id, the controls, and then the bookkeeping. CSV sorts its columns.
    imported = columns[: columns.index("id")] if "id" in columns else []
    if any(is_usual("text", name) for name in imported) and _MARKS.isdisjoint(imported):
        others = likely = [name for name in others if name not in imported and chosen in imported]
    elif column_key(chosen) in ("label", "labels"):
        likely = [name for name in others if is_usual("label", name) or "label" in kinds[name]]
    else:
        likely = []
    if is_copy or not others:
        return table
    if likely:
        raise InputError(
            f"{where}: {excerpt(chosen)} may have been imported into Label Studio with the texts, and the annotators' "
            f"answers may be in {listing(likely)}. Choose one with --label_column."
        )
    logger.warning(
        "%s: %s is read as the label. If the annotators' answers are in %s, give --label_column.",
        where, excerpt(chosen), listing(others),
    )  # fmt: skip
    return table


def _all_spans(indices: list[int], cells: Sequence[Any]) -> object:
    parts = [cells[index] for index in indices]
    return next((part for part in parts if not isinstance(part, list)), None) or list(chain.from_iterable(parts))


def _parsed(cell: object) -> object:
    return literal_in(cell) or cell if isinstance(cell, str) and "{" in cell[:2] else cell


def _kind(cell: object) -> str | None:
    value = _parsed(cell)
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict):
        return None
    return "spans" if "start" in first else "label" if first.keys() & CLASS_KEYS else None


def _cell(index: int, annotation: int, cells: Sequence[object]) -> object:
    value = _parsed(cells[index])
    if value in (None, ""):
        return [] if cells[annotation] else Problem("has no annotation", "Annotate the task")
    return [value] if isinstance(value, str) and literal_in(value) is None else value  # one choice, commas and all
