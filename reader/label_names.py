"""The file of --label_names: a table with a column of labels and perhaps one of descriptions, or one name a line."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from reader.labels import spelling
from reader.tables import Problem, Table, open_table, place
from reader.tables.cells import BadCell, cell_text, label_text
from reader.tables.columns import column_key
from reader.tables.table import excerpt, listing
from tokenization.errors import InputError

MAX_NAME_CHARACTERS = 300
_NAME_COLUMNS = (
    "label",
    "labels",
    "标签",
    "labelname",
    "classname",
    "name",
    "class",
    "category",
    "intent",
    "类别",
    "分类",
)
_DESCRIPTION_COLUMNS = ("description", "descriptions", "definition", "描述", "说明")
_FORMS = "Give one name a line, or a table with the columns label and description."


def read_label_names(path: str | Path, encoding: str | None = None, at_least: int = 2) -> dict[str, str]:
    """Each class's description, which may be empty, by its name and in the file's order."""
    if Path(path).is_dir():
        raise InputError(f"--label_names {path}: this is a folder. {_FORMS}")
    names: dict[str, str] = {}
    places: dict[str, str] = {}
    for where, name, description in _entries(path, encoding):
        if len(name) > MAX_NAME_CHARACTERS:
            raise InputError(f"{where}: {excerpt(name)} is too long for the name of a class. {_FORMS}")
        if (first := places.setdefault(spelling(name), where)) != where:
            raise InputError(f"{where}: {excerpt(name)} is listed at {first} already. Keep one of them.")
        names[name] = description
    if len(names) < at_least:
        raise InputError(f"--label_names {path}: it names {len(names)} class(es), and {at_least} are needed. {_FORMS}")
    return names


def name_as_words(name: str) -> str:
    """`audit_rights` and `AuditRights` are two words, and a number is none."""
    return re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).strip()


def _entries(path: str | Path, encoding: str | None) -> Iterator[tuple[str, str, str]]:
    """Each one's place, name and description."""
    with open_table(path, _count_headings, encoding) as table:
        name, description = (_first_of(own, table.columns) for own in (_NAME_COLUMNS, _DESCRIPTION_COLUMNS))
        # In a plain list, a class such as "Category" further down is no heading.
        if name is not None and (len(table.columns) > 1 or table.header_line <= 1 or table.columns == ["label"]):
            yield from _cells(path, table, name, description)
            return
        columns = table.columns
    with open_table(path, _count_headings, encoding, header=False) as table:
        if table.columns not in (["0"], ["0", "1"]) or description is not None:
            raise InputError(f"{path}: none of the columns {listing(columns)} is named label. {_FORMS}")
        yield from _cells(path, table, 0, 1 if len(table.columns) > 1 else None)


def _cells(path: str | Path, table: Table, name: int, description: int | None) -> Iterator[tuple[str, str, str]]:
    for line, cells in table.rows:
        where = place(path, line)
        if isinstance(cells, Problem):
            raise InputError(f"{where}: {cells.cause}. {cells.remedy}.")
        try:
            label, meaning = label_text(cells[name]), "" if description is None else cell_text(cells[description])
        except BadCell as bad:
            raise InputError(f"{where}: a cell {bad.cause}. {bad.remedy}.") from None
        if not label:
            raise InputError(f"{where}: the name is empty. Fill it in, or remove the row.")
        yield where, label, meaning.strip()


def _count_headings(cells: Sequence[str]) -> int:
    return sum(_first_of(own, cells) is not None for own in (_NAME_COLUMNS, _DESCRIPTION_COLUMNS))


def _first_of(headings: Sequence[str], columns: Sequence[str]) -> int | None:
    keys = list(map(column_key, columns))
    return next((keys.index(heading) for heading in headings if heading in keys), None)
