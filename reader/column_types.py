"""The type of a further column, as its training cells show it, and what a cell of that type means."""

import datetime
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from reader.dates import date_readings, in_one_order, possible_orders
from reader.feature_cells import Cell, Cells
from reader.tables.cells import BadCell, cell_text, label_text
from reader.tables.columns import column_key
from reader.tables.table import excerpt, listing
from reader.typed_numbers import DECIMAL_MARKS, is_currency, typed_number
from tokenization.errors import InputError, suggest
from tokenization.text import UNSPACED

TYPES = ("number", "category", "date", "text")
MARKED_NUMBERS = {f"decimal_{mark}": mark for mark in DECIMAL_MARKS}  # --column_types takes these too
MIN_TYPED_SHARE = 0.8  # of the filled cells; the others of such a column are mistakes, and not categories
MAX_MIXED_CATEGORIES = 12  # so few different cells that recur, such as 1, 2, 3 and "more", are categories
MAX_CATEGORY_SHARE = 0.3  # different cells for each filled one; with more, cells of several words are texts
TRIED = 500  # cells, from all over the column, decide between numbers, dates and the rest

# No value, where a number or a date is expected. Among categories they are values like any other: NA is Namibia.
_BLANK = re.compile(r"|#?n[/.]?a\.?|<na>|nan|nat|null|none|nil|unknown|missing|tbd|\\n|[-–—?./]+|无|未知|暂无", re.I)
_WORD = re.compile(rf"[^\W_{UNSPACED}]+|[{UNSPACED}]{{1,2}}")
_EPOCH = datetime.datetime(1970, 1, 1)


@dataclass(frozen=True)
class Column:
    """A model stores its fields. Its methods raise BadCell."""

    name: str
    type: str
    convention: str | None = None  # the decimal mark, or the order of day and month; None if no cell showed it
    unit: str = ""  # that its numbers were typed with

    def value(self, cell: Cell) -> float | str | None:
        """A number, a date as days since 1970, or a text. None if the cell is empty."""
        if cell == "" or (self.type in ("number", "date") and _is_blank(cell)):
            return None
        if self.type == "number":
            return self._number(cell)
        if self.type == "date":
            return self._days(cell)
        return " ".join(unicodedata.normalize("NFKC", label_text(cell)).casefold().split()).rstrip(".")

    def _number(self, cell: Cell) -> float:
        found = typed_number(cell) if isinstance(cell, str) else (dict.fromkeys(DECIMAL_MARKS, float(cell)), "")
        if found is None:
            raise _bad(cell, "which is no number", "Write a number, or leave the cell empty")
        values, unit = found
        if unit and unit.casefold() != self.unit.casefold() and (self.unit or not is_currency(unit)):
            usual = f"are in {self.unit}" if self.unit else "have no unit"
            raise _bad(cell, f"but the column's numbers {usual}", "Convert it")
        if self.convention and self.convention not in values:
            example = f"1200{DECIMAL_MARKS[self.convention]}5"
            raise _bad(cell, f"but the column's numbers have a decimal {self.convention}", f"Write it like {example}")
        if not self.convention and len(set(values.values())) > 1:
            either = " or ".join(f"{one:g}" for one in sorted(values.values()))
            raise _bad(cell, f"which could be {either}", "Write it without a mark between the thousands")
        value = values[self.convention or next(iter(values))]
        if self.unit == "%" and not unit and abs(value) > 1:
            raise _bad(cell, "but the column's numbers are percentages", "Write it like 12% or 0.12")
        return value

    def _days(self, cell: Cell) -> float:
        readings = _date_readings(cell)
        if not readings or (self.convention and self.convention not in readings):
            cause = f"which is no date in the order {self.convention}" if readings else "which is no date"
            raise _bad(cell, cause, "Write a date such as 2020-03-04, or leave the cell empty")
        moments = {readings[self.convention]} if self.convention else set(readings.values())
        if len(moments) > 1:
            either = " or ".join(sorted(str(one.date()) for one in moments))
            raise _bad(cell, f"which could be {either}", "Write the year first")
        return (moments.pop().replace(tzinfo=None) - _EPOCH) / datetime.timedelta(days=1)  # by the local clock

    def value_at(self, place: str, cell: Cell, further_remedy: str = "") -> float | str | None:
        """The same as `value`, but it raises InputError."""
        try:
            return self.value(cell)
        except BadCell as bad:
            raise InputError(
                f"{place}: column {excerpt(self.name)} {bad.cause}. {bad.remedy}.{further_remedy}"
            ) from None


class TypedCells(Cells):
    """A training row's cells, with the types that the whole file gave them. A part of it may not show those."""

    def __init__(self, cells: Cells, columns: Sequence[Column]) -> None:
        super().__init__(cells)
        self.columns = columns


def chosen_types(flag: str | None, names: Sequence[str]) -> dict[str, str]:
    """--column_types, by the column's name."""
    by_key, chosen, known = {column_key(name): name for name in names}, {}, (*TYPES, *MARKED_NUMBERS)
    for item in filter(str.strip, (flag or "").split(",")):
        name, _, kind = (part.strip() for part in item.rpartition("="))
        if not name or kind.lower() not in known:
            raise InputError(
                f"--column_types {item}: use NAME=TYPE with one of {', '.join(known)}.{suggest(kind, known)}"
            )
        if column_key(name) not in by_key:
            raise InputError(f"--column_types: {name!r} is not among --feature_columns {listing(names)}. Add it there.")
        chosen[by_key[column_key(name)]] = kind.lower()
    return chosen


def infer_column(
    name: str, cells: Mapping[str, Cell], kind: str | None, date_order: str | None, warn: Callable[[str], None]
) -> Column:
    """`cells` are by place. `kind` is the user's choice, if any. Every one of the cells can be read as the result."""
    filled = {place: cell for place, cell in cells.items() if not _is_blank(cell)}
    remedy = "" if kind else f" If the column holds codes, give --column_types {name}=category."
    kind = kind or _likely_type(list(filled.values()))
    if kind == "date":
        readings = {place: own for place, cell in filled.items() if (own := _date_readings(cell))}
        in_one_order(readings, name, date_order)  # refuses dates that are in doubt
        orders = [date_order] if date_order else possible_orders(readings, name)
        column = Column(name, kind, orders[0] if len(orders) == 1 else None)
    elif kind == "number" or kind in MARKED_NUMBERS:
        column = _number_column(name, filled, MARKED_NUMBERS.get(kind), warn)
    else:
        return Column(name, kind)
    for place, cell in filled.items():
        column.value_at(place, cell, remedy)
    return column


def _likely_type(filled: list[Cell]) -> str:
    tried, distinct = filled[:: len(filled) // TRIED + 1], set(map(label_text, filled))
    tests = {"number": _is_quantity, "date": lambda cell: bool(_date_readings(cell))}
    for kind, test in tests.items() if filled else ():
        if fmean(map(test, tried)) >= MIN_TYPED_SHARE:
            has_codes = any(re.fullmatch(r"0\d+", cell) for cell in distinct)  # such as postcodes
            is_mixed = len(distinct) <= min(MAX_MIXED_CATEGORIES, len(filled) / 2) and not all(map(test, set(filled)))
            return "category" if has_codes or is_mixed else kind
    if len(distinct) <= max(MAX_CATEGORY_SHARE * len(filled), MAX_MIXED_CATEGORIES):
        return "category"
    return "text" if fmean(len(_WORD.findall(cell_text(cell))) for cell in tried) > 1.2 else "category"


def _number_column(name: str, filled: Mapping[str, Cell], mark: str | None, warn: Callable[[str], None]) -> Column:
    typed = {place: own for place, cell in filled.items() if isinstance(cell, str) and (own := typed_number(cell))}
    units = Counter(own.unit for own in typed.values() if own.unit).most_common(1)
    unit, count = units[0] if units else ("", 0)
    if not is_currency(unit) and count < len(filled) / 2:  # in 950 and 1.2M, the letter is no unit
        unit = ""
    shown = {next(iter(own.values)) for own in typed.values() if len(own.values) == 1}
    if mark or shown:
        return Column(name, "number", mark or (shown.pop() if len(shown) == 1 else None), unit)
    for place, own in typed.items():
        if own.values["point"] != own.values["comma"]:
            warn(
                f"{place}: {excerpt(str(filled[place]))} in column {excerpt(name)} is read as {own.values['point']:g}. "
                f"If it means {own.values['comma']:g}, give --column_types {name}=decimal_comma."
            )
            return Column(name, "number", "point", unit)
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for cell in filled.values())
    return Column(name, "number", "point" if has_fractions else None, unit)


def _is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_BLANK.fullmatch(cell))


def _is_quantity(cell: Cell) -> bool:
    return not isinstance(cell, str) or typed_number(cell) is not None


def _date_readings(cell: Cell) -> dict[str, datetime.datetime]:
    """A plain number is no date, unless it has the eight digits of 20200304."""
    text = cell_text(cell)
    return {} if _is_quantity(cell) and not re.fullmatch(r"\d{8}", text) else date_readings(text)


def _bad(cell: Cell, cause: str, remedy: str) -> BadCell:
    return BadCell(f"has {excerpt(cell_text(cell))}, {cause}", remedy)
