"""Dates and times in a column, where the column as a whole settles whether 03/04/2020 is in March or in April."""

import datetime
import re
import unicodedata
import warnings
from collections.abc import Mapping
from functools import lru_cache

from dateutil import parser

from reader.tables.table import excerpt
from tokenization.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
Readings = dict[str, datetime.datetime]  # of one cell, for each order in which it makes sense

_THREE_NUMBERS = re.compile(r"(\d{1,4})([-/. ])(\d{1,2})\2(\d{1,4})\b(.*)")
_CHINESE = re.compile(r"(\d{4}) ?年 ?(\d{1,2}) ?月(?: ?(\d{1,2}) ?[日号]?)?")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_NO_YEAR = datetime.datetime(4, 1, 1)  # fills in what a cell leaves out


def date_readings(cell: object) -> Readings:
    """Empty if the cell is no date."""
    if isinstance(cell, datetime.datetime):
        return dict.fromkeys(DATE_ORDERS, cell)
    return _text_readings(unicodedata.normalize("NFKC", str(cell)).strip()) if len(str(cell)) < 80 else {}


@lru_cache(4096)
def _text_readings(text: str) -> Readings:
    text = _CHINESE.sub(lambda found: f"{found[1]}-{found[2]}-{found[3] or 1} ", text).strip()
    numbers = _THREE_NUMBERS.fullmatch(text)
    if not numbers or len(numbers[1]) == 4:
        return dict.fromkeys(DATE_ORDERS, moment) if (moment := _parsed(text)) else {}
    readings = {}
    for order in DATE_ORDERS:
        parts = dict(zip(order, numbers.group(1, 3, 4), strict=True))
        year = parts["y"] if len(parts["y"]) == 4 else str(parser.parserinfo().convertyear(int(parts["y"])))
        fits = len(parts["y"]) in (2, 4) and len(parts["d"]) <= 2 and int(parts["m"]) <= 12
        if fits and (moment := _parsed(f"{year}-{parts['m']}-{parts['d']}{numbers[5]}")):
            readings[order] = moment
    return readings


def _parsed(text: str) -> datetime.datetime | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of a time zone's unknown name
            moment = parser.parse(text, default=_NO_YEAR, yearfirst=text[:4].isdigit())
    except (ValueError, OverflowError):
        return None
    return moment if moment.year > _NO_YEAR.year else None


def possible_orders(readings: Mapping[str, Readings], column: str) -> list[str]:
    """Those in which every cell makes sense. `readings` are by place."""
    orders, narrowed_at = list(DATE_ORDERS), ""
    for place, own in readings.items():
        if not (left := [order for order in orders if order in own]):
            raise InputError(
                f"{place}: the date in column {excerpt(column)} has its day and month in another order than that at "
                f"{narrowed_at}. Write all dates alike, such as 2020-03-04."
            )
        orders, narrowed_at = left, place if left != orders else narrowed_at
    return orders


def in_one_order(readings: Mapping[str, Readings], column: str, order: str | None) -> dict[str, datetime.datetime]:
    """By place. Without an `order`, the cells must leave no doubt."""
    orders = [order] if order else possible_orders(readings, column)
    for place, own in readings.items():
        if orders[0] not in own:
            raise InputError(f"{place}: column {excerpt(column)} has no date in --date_order {order}. Correct either.")
        if len(days := sorted({str(own[one].date()) for one in orders})) > 1:
            raise InputError(
                f"{place}: the date in column {excerpt(column)} could be {' or '.join(days)}, and no other row settles "
                f"it. Give --date_order {' or '.join(orders)}."
            )
    return {place: own[orders[0]] for place, own in readings.items()}


def read_times(cells: Mapping[str, object], column: str, order: str | None) -> dict[str, float]:
    """By place, numbers that sort as the times do. A column of plain numbers, such as years, stays as it is."""
    if all(_NUMBER.fullmatch(str(cell).strip()) for cell in cells.values()):
        return {place: float(str(cell)) for place, cell in cells.items()}
    readings = {place: date_readings(cell) for place, cell in cells.items()}
    for place, own in readings.items():
        if not own:
            cause = "is empty" if cells[place] in (None, "") else f"has {excerpt(str(cells[place]))}, which is no date"
            raise InputError(f"{place}: column {excerpt(column)} {cause}. Write a date such as 2020-03-04.")
    return {
        place: (moment if moment.tzinfo else moment.replace(tzinfo=datetime.timezone.utc)).timestamp()
        for place, moment in in_one_order(readings, column, order).items()
    }
