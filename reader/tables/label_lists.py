"""The labels in a cell that holds a list, or an annotation tool's object."""

from collections.abc import Iterable

from reader.tables.cells import BadCell, cell_text, label_text
from reader.tables.label_studio import CLASS_KEYS
from reader.tables.literals import literal_in

BITS = {"0", "1", "true", "false"}


def tidied(parts: Iterable[object]) -> list[str]:
    return [name for part in parts if (name := label_text(part))]


def listed_labels(cell: object) -> list[str] | None:
    """The labels of a list or an object, which are never split further. None for a plain cell."""
    if isinstance(cell, str):
        cell = [] if cell in ("()", "set()") else literal_in(cell)
    if isinstance(cell, list):
        return [name for item in cell for name in _names(item)]
    return _names(cell) if isinstance(cell, dict) else None


def _names(item: object) -> list[str]:
    if isinstance(item, list) or (isinstance(item, dict) and item.keys() & {"start", "start_offset"}):
        raise BadCell("holds spans, which need --task token_labelling", "Use that, or another --label_column")
    if not isinstance(item, dict):
        return tidied([cell_text(item)])
    if key := next((key for key in (*CLASS_KEYS, "labels", "label") if key in item), None):
        values = item[key] if isinstance(item[key], list) else [item[key]]
        return tidied("##".join(map(cell_text, one)) if isinstance(one, list) else one for one in values)
    marks = {name: label_text(value) for name, value in item.items()}  # as spaCy writes them
    if not set(marks.values()) <= BITS:
        raise BadCell("holds an object that is not a list of labels", "Write the labels as a list")
    return tidied(name for name, mark in marks.items() if mark in ("1", "true"))
