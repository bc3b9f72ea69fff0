"""Columns that nothing reads, but that should decide how the file is split."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from ernie.analysis.options import CheckOptions
from ernie.runtime.logs import silenced
from reader.dates import date_readings
from reader.layout import open_columns
from reader.tables import Problem
from reader.tables.columns import choose_columns, column_key
from tokenization.errors import InputError

ROWS, DATES_TRIED = 20_000, 200  # that are looked at
MAX_NAME_LENGTH = 100  # of a cell that names a group
MIN_GROUPS, MIN_UNNAMED_GROUPS = 4, 20  # a column whose name says nothing needs more values, or it is a category
MIN_YEAR = 1000
_TIME_NAME = re.compile("date|time|year|created|posted|received|日期|时间|年份")
_GROUP_NAME = re.compile(
    "customer|client|user|author|thread|case|account|patient|sender|^from$|company|vendor|supplier|conversation|"
    "session|group|客户|用户|作者|公司|案件|会话"
)


def unused_columns(path: str, options: CheckOptions) -> dict[str, list[Any]]:
    """By name, the first cells of each column that is not the text, the label or the id."""
    try:
        with silenced("reader"), open_columns(path, options.read_options, None, read_files=False) as (table, requested):
            used = set(choose_columns(path, table.columns, requested, None)) | table.about_files
            parts = {column_key(part) for name in requested.values() for part in name.split(",")}
            free = [at for at, name in enumerate(table.columns) if at not in used and column_key(name) not in parts]
            rows = islice(table.rows, ROWS if free else 0)
            kept = [[_short(cells[at]) for at in free] for _, cells in rows if not isinstance(cells, Problem)]
    except InputError:  # a format without columns, such as CoNLL
        return {}
    return {table.columns[at]: [row[place] for row in kept] for place, at in enumerate(free)}


def split_suggestions(columns: dict[str, list[Any]], options: CheckOptions) -> Iterator[dict[str, str]]:
    """Each has a `flag`, its `column` and the `reason`."""
    for name, cells in columns.items():
        filled = [cell for cell in cells if cell not in (None, "")]
        if len(filled) < max(len(cells) / 2, MIN_GROUPS) or len(values := set(filled)) == 1:
            continue
        if _are_times(name, filled):
            reason = "It holds dates. If new documents will be later than these, hold the latest rows out"
            yield from [] if options.time_column else [{"flag": "time_column", "column": name, "reason": reason}]
        elif not options.group_column and _are_groups(name, values, len(filled)):
            reason = f"Its {len(values):,} values recur. If new documents will have others, split by them"
            yield {"flag": "group_column", "column": name, "reason": reason}


def _short(cell: object) -> object:
    return None if isinstance(cell, list | dict) or len(str(cell)) > MAX_NAME_LENGTH else cell


def _are_times(name: str, cells: Sequence[object]) -> bool:
    tried = cells[:DATES_TRIED]
    if all(re.fullmatch(r"[\d.]+", str(cell)) and str(cell).count(".") < 2 for cell in tried):
        is_large = all(float(str(cell)) >= MIN_YEAR for cell in tried if cell != ".")  # unlike a `runtime` in minutes
        return bool((_TIME_NAME.search if is_large else _TIME_NAME.fullmatch)(column_key(name)))
    return sum(bool(date_readings(cell)) for cell in tried) >= 0.9 * len(tried)


def _are_groups(name: str, values: set[object], rows: int) -> bool:
    if _GROUP_NAME.search(column_key(name)) or column_key(name).endswith("id"):
        return MIN_GROUPS <= len(values) <= 0.9 * rows
    return MIN_UNNAMED_GROUPS <= len(values) <= rows / 2 and not any(
        re.fullmatch(r"-?[\d.]+", str(one)) for one in values
    )
