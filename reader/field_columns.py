"""The columns of a sheet of values, of which each is a field to learn."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from reader.options import ReadOptions
from reader.tables import Table
from reader.tables.cells import BadCell
from reader.tables.columns import Columns, column_index, column_key
from reader.tables.table import excerpt
from tokenization.errors import InputError

REVIEW_COLUMNS = ("review.key", "review.reviewer", "review.time")  # of the decisions that `ernie review` writes
_OUR_DETAIL = re.compile(r"(.*)\.(probability|accepted|page|text|source)")  # of a table that `predict` wrote


def field_columns(
    where: str, table: Table, columns: Columns, options: ReadOptions, labelled: bool | None
) -> dict[str, int]:
    """Each field's position. Unless a flag or a model names them, they are all but the id and the document."""
    keys = list(map(column_key, table.columns))
    if labelled is False:
        return {}
    if named := options.label_column or options.preferred.get("label_column"):
        names = [named] if column_key(named) in keys else _listed(named, keys)
        if not labelled and not any(column_key(name) in keys for name in names):
            return {}
        indices = [column_index(where, table.columns, "label_column", name) for name in names]
        return {
            name if not options.label_column else table.columns[at].strip(): at
            for name, at in zip(names, indices, strict=True)
        }
    parts = (part for name in (*options.columns().values(), *options.other_columns) for part in name.split(","))
    taken, found = set(map(column_key, parts)), {}
    for index, name in enumerate(map(str.strip, table.columns)):
        detail = _OUR_DETAIL.fullmatch(name)
        is_free = index not in columns and index not in table.about_files and keys[index] not in taken
        if is_free and name and name not in REVIEW_COLUMNS and not (detail and detail[1] in table.columns):
            found[name] = column_index(where, table.columns, "label_column", table.columns[index])
    if labelled and not found:
        raise InputError(f"{where}: there is no column beside the document and its id. Add one for each field.")
    return found


def read_cells(fields: dict[str, int], parse: Callable[[object], Any], cells: Sequence[object]) -> dict[str, Any]:
    found = {}
    for name, index in fields.items():
        try:
            found[name] = parse(cells[index])
        except BadCell as bad:
            raise BadCell(f"in column {excerpt(name)} {bad.cause}", bad.remedy) from None
    return found


def _listed(flag: str, keys: Sequence[str]) -> list[str]:
    """The names between its commas. A comma is part of a name where a column has that name."""
    parts, names = flag.split(","), []
    while parts:
        size = next((n for n in range(len(parts), 1, -1) if column_key(",".join(parts[:n])) in keys), 1)
        names.append(",".join(parts[:size]).strip())
        del parts[:size]
    return names
