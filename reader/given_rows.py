"""Rows that Python or the server was given: mappings of column names to cells, and DataFrames."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from reader.feature_cells import Cells, feature_cell, require_features
from reader.options import ReadOptions
from reader.tables.cells import BadCell, cell_text
from reader.tables.columns import column_index, column_key, likely_text, second_of_pair, usual_column
from reader.tables.table import excerpt, listing
from tokenization.errors import InputError


class GivenRow(NamedTuple):
    id: str | None
    text: str
    text_b: str | None
    cells: Cells | None


class _Layout(NamedTuple):
    """Positions in a row. A text may be joined from several."""

    id: int | None
    text: list[int]
    text_b: list[int]
    features: dict[str, int]


def rows_of(frame: Any) -> Iterator[dict[Any, Any]]:
    """Of a pandas or polars DataFrame. An empty cell is None."""
    if hasattr(frame, "iter_rows"):
        return frame.iter_rows(named=True)
    if frame.columns.has_duplicates:
        raise InputError("Two of the frame's columns have the same name. Rename one.")
    return iter(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def read_row(where: str, row: Mapping[Any, object], trained_with: Mapping[str, str]) -> GivenRow:
    """`trained_with` are a model's columns, by flag name. As in a file, a usual name stands in for its text column."""
    names, values = tuple(map(str, row)), list(row.values())
    try:
        layout = _layout(names, tuple(trained_with.items()))
    except InputError as error:
        raise InputError(f"{where}{error}") from None

    def cell(index: int, read: Any = cell_text) -> Any:
        try:
            return read(values[index])
        except BadCell as bad:
            raise InputError(f"{where}: column {excerpt(names[index])} {bad.cause}. {bad.remedy}.") from None

    text, text_b = ("\n".join(filter(str.strip, map(cell, own))) for own in (layout.text, layout.text_b))
    if not text or (layout.text_b and not text_b):
        raise InputError(f"{where}: the text is empty. Fill it in or leave the row out.")
    cells = {name: cell(index, feature_cell) for name, index in layout.features.items()}
    return GivenRow(None if layout.id is None else cell(layout.id).strip() or None, text, text_b or None, cells or None)


@lru_cache(16)
def _layout(columns: tuple[str, ...], trained_with: tuple[tuple[str, str], ...]) -> _Layout:
    """Its errors lack their place."""
    names, options = list(columns), ReadOptions(preferred=dict(trained_with))
    require_features("", names, options.features)
    features = {name: column_index("", names, "feature_columns", name) for name in options.features}
    free = ["" if index in features.values() else name for index, name in enumerate(names)]
    keys, named = list(map(column_key, free)), options.columns()
    text, text_b = (_positions(role, names, named.get(role)) for role in ("text", "text_b"))
    if not text:
        if (usual := likely_text(free, {}, guessed=False)) is None:
            wanted = named.get("text", "text")
            raise InputError(f": there is no text among the columns {listing(names)}. Give it under {wanted!r}.")
        text = [usual]
    if not text_b and (second := second_of_pair(free, text[0])) is not None and second not in text:
        text_b = [second]
    own_id = column_key(named.get("id", "\0"))
    return _Layout(keys.index(own_id) if own_id in keys else usual_column("id", keys), text, text_b, features)


def _positions(role: str, names: list[str], name: str | None) -> list[int]:
    """Of the columns that `name` lists, as `title,body` does. Empty if the row has none of them."""
    keys = set(map(column_key, names))
    parts = [] if name is None else [name] if column_key(name) in keys else [one.strip() for one in name.split(",")]
    if not keys.intersection(map(column_key, parts)):
        return []
    require_features("", names, parts)
    return [column_index("", names, f"{role}_column", part) for part in parts]
