"""The cells of columns other than the text, the label and the id."""

from collections.abc import Iterable, Mapping

from reader.layout import open_columns
from reader.options import ReadOptions
from reader.tables import Problem, place
from reader.tables.columns import column_index
from reader.tables.table import file_name
from tokenization.errors import InputError


def read_further_columns(
    path: str, options: ReadOptions, names: Mapping[str, str], places: Iterable[str]
) -> dict[str, dict[str, object]]:
    """For each flag in `names`, the cells of the column that it names, by the place of their row."""
    wanted = dict.fromkeys(places)
    with open_columns(path, options, None, names.values(), read_files=False) as (table, _):
        indices = {
            flag: column_index(place(path, table.header_line), table.columns, flag, names[flag]) for flag in names
        }
        rows = {
            where: {flag: cells[index] for flag, index in indices.items()}
            for line, cells in table.rows
            if not isinstance(cells, Problem) and (where := place(path, line)) in wanted
        }
    if len(rows) < len(wanted):
        raise InputError(
            f"--{next(iter(names))}: {file_name(path)} does not have one row for each example. Save it as a table or "
            "as JSON Lines, or leave the flag out."
        )
    return {flag: {where: row[flag] for where, row in rows.items()} for flag in names}
