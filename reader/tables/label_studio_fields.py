"""Label Studio's export as a sheet of values: a column for each label of its spans, which holds the marked passages."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from reader.tables.cells import BadCell, cell_text
from reader.tables.columns import column_key
from reader.tables.label_lists import listed_labels
from reader.tables.label_studio import CLASS_KEYS, is_export
from reader.tables.table import Problem, Row, Table, listing

logger = logging.getLogger(__name__)


def with_span_fields(where: str, table: Table, text: int) -> Table:
    """`text` is the position of the documents. Any table but an export with spans is left as it is.

    A control of choices is a field too. The other columns stay in their places, and are fields only if a flag names
    them. A label may first occur in the last row, so the rows are held in memory.
    """
    if not (is_export(table) and "spans" in table.columns):
        return table
    spans, rows = table.columns.index("spans"), list(table.rows)
    marked = [cells if isinstance(cells, Problem) else _passages(cells[spans], cells[text]) for _, cells in rows]
    labels = list(dict.fromkeys(label for found in marked if isinstance(found, dict) for label in found))
    choices = _controls_of_choices([cells for _, cells in rows if not isinstance(cells, Problem)], len(table.columns))
    keys = set(map(column_key, labels))
    names = ["" if column_key(name) in keys else name for name in table.columns]  # imported values give way
    logger.info(
        "%s: an export of Label Studio, with the annotators' %s. To learn other columns, give --label_column.",
        where, listing([*(names[index] for index in choices if names[index]), *labels]),
    )  # fmt: skip

    def filled() -> Iterator[Row]:
        for (line, cells), found in zip(rows, marked, strict=True):
            if isinstance(found, Problem):
                yield line, found
            else:
                own = [_chosen(cell) if index in choices else cell for index, cell in enumerate(cells)]
                yield line, [*own, *(found.get(label, []) for label in labels)]

    others = frozenset(range(len(names))).difference(choices)
    return replace(table, columns=[*names, *labels], rows=filled(), about_files=others)


def _passages(spans: Any, document: object) -> dict[str, list[str]] | Problem:
    """By label."""
    if isinstance(spans, Problem):
        return Problem(f"the task {spans.cause}", spans.remedy)
    found: dict[str, list[str]] = {}
    try:
        for span in spans:
            for label in span.get("labels") or span.get("hypertextlabels") or ():
                found.setdefault(cell_text(label).strip(), []).append(_passage(span, document))
    except (AttributeError, BadCell, KeyError, TypeError, ValueError):
        return Problem("the spans are not as Label Studio writes them", "Export the project again")
    return found


def _passage(span: dict[str, Any], document: Any) -> str:
    """The editor writes a line break in a span's text as a backslash and an n. It may also be told to write no text."""
    if not span.get("text"):
        return document[int(span["start"]) : int(span["end"])]
    written = span["text"]
    return written if "\\n" not in written or written in document else re.sub(r"(\\n)+", " ", written)


def _controls_of_choices(rows: Sequence[Sequence[object]], width: int) -> list[int]:
    """Their positions. `with_annotations` repeats a lone one as `label`, which is not a second field."""
    columns = ([cells[index] for cells in rows] for index in range(width))
    found: dict[int, list[object]] = {}
    for index, cells in enumerate(columns):
        if any(map(_holds_choices, cells)) and not (index == width - 1 and cells in found.values()):
            found[index] = cells
    return list(found)


def _holds_choices(cell: object) -> bool:
    first = cell[0] if isinstance(cell, list) and cell else cell
    return isinstance(first, dict) and "start" not in first and bool(first.keys() & CLASS_KEYS)


def _chosen(cell: object) -> object:
    try:
        return listed_labels(cell) if _holds_choices(cell) else cell
    except BadCell:
        return cell  # reading it as a field names the fault
