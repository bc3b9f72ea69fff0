"""The cells of --feature_columns, as a row carries them until their column's type reads them."""

import datetime
import math
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real

from reader.options import ReadOptions
from reader.tables import Table
from reader.tables.cells import BadCell, cell_text
from reader.tables.columns import column_index, column_key
from reader.tables.table import FileNumber, excerpt, listing
from tokenization.errors import InputError

Cell = str | float  # a number stays one, since it has no decimal mark to be in doubt about; "" is an empty cell
Cells = dict[str, Cell]  # by the names that --feature_columns gave


def feature_cell(value: object) -> Cell:
    """The same from every format. The items of a list, such as tags, are joined."""
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    if isinstance(value, datetime.datetime) and value != value:  # pandas' NaT
        return ""
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return cell_text(value).strip()
    if isinstance(value, Integral):
        return int(value) if abs(int(value)) < 1 << 63 else str(value)
    if math.isinf(value):
        raise BadCell("is infinite", "Correct it")
    return "" if math.isnan(value) else float(value)


def feature_indices(where: str, table: Table, options: ReadOptions) -> dict[str, int]:
    """The position of each of the further columns."""
    if options.features and isinstance(table.header_line, FileNumber):
        raise InputError(
            f"{where}: files have only a text, and the column(s) {listing(options.features)} are needed too. Give a "
            "sheet that has them, and a column of the files' paths."
        )
    if not options.feature_columns:
        require_features(where, table.columns, options.features)
    found = {name: column_index(where, table.columns, "feature_columns", name) for name in options.features}
    taken = options.columns(table.columns)
    for role, name in taken.items():
        parts = map(column_key, [name, *name.split(",")] if role == "label" else [name])
        if role != "id" and (both := set(parts).intersection(map(column_key, found))):
            named = [name for name in found if column_key(name) in both]
            raise InputError(f"--feature_columns and --{role}_column both name {listing(named)}. Change one of them.")
    return found


def require_features(where: str, present: Sequence[str], needed: Sequence[str]) -> None:
    keys = set(map(column_key, present))
    if missing := [name for name in needed if column_key(name) not in keys]:
        raise InputError(
            f"{where}: the model needs the column(s) {listing(missing)} too, and there is only {listing(present)}. "
            "Add what is missing; a cell may be empty."
        )


def leak_warning(name: str) -> str:
    return (
        f"Column {excerpt(name)} gives the label away: by itself it predicts nearly all rows. If it is filled in with "
        "the label or later, keep it out of --feature_columns, or the score will not hold for new documents."
    )
