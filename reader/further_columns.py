"""The cells of columns other than the text, the label and the id."""

from collections.abc import Iterable, Mapping

from reader.layout import open_columns
from reader.options import ReadOptions
from reader.tables import Problem, place
from reader.tables.columns import column_key
from reader.tables.table import file_name, listing
from tokenization.errors import InputError, suggest


def read_further_columns(
    path: str, options: ReadOptions, names: Mapping[str, str], places: Iterable[str]
) -> dict[str, dict[str, object]]:
    """For each flag in `names`, the cells of the column that it names, by the place of their row."""
    wanted = dict.fromkeys(places)
    with open_columns(path, options, None, names.values()) as (table, _):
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


def column_index(where: str, columns: list[str], flag: str, name: str) -> int:
    """The position of the column that a flag names. Letter case and spaces count only where two columns need them."""
    matches = [index for index, column in enumerate(columns) if column == name]
    matches = matches or [index for index, column in enumerate(columns) if column_key(column) == column_key(name)]
    if not matches:
        raise InputError(
            f"{where}: --{flag} {name!r} is not among the columns {listing(columns)}.{suggest(name, columns)}"
        )
    if len(matches) > 1:
        raise InputError(f"{where}: --{flag} {name!r} could be any of {len(matches)} columns. Rename all but one.")
    return matches[0]
