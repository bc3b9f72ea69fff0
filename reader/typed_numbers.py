"""Numbers as people type them in a cell: $1,200.50, 1.200,5, (35), 12%, 1.5k or 106 min."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

DECIMAL_MARKS = {"point": ".", "comma": ","}

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₫₪฿]|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|INR|元)"
_SCALES = {"k": 1e3, "K": 1e3, "万": 1e4, "亿": 1e8}
_CELL = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>{_CURRENCY}?) ?(?P<late_sign>-?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)"
    r"(?P<exponent>(?:[eE][-+]?\d{1,3})?)(?P<scale>[kK](?![^\W\d])|[万亿])? ?(?P<unit>[^\d\s.,/:()+-]{0,8})"
)
_DIGITS = {
    name: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?P<group>[{'.,'.replace(mark, '')}' ])(\d{{2,3}}(?P=group))*\d{{3}})([{mark}]\d+)?"
    )
    for name, mark in DECIMAL_MARKS.items()
}
_MAX_LENGTH = 48


class TypedNumber(NamedTuple):
    values: dict[str, float]  # for each decimal mark under which it makes sense: 1,200 has two, and 1,200.5 has one
    unit: str  # such as $, % or kg. A percentage's value is its fraction


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


@lru_cache(4096)
def typed_number(cell: str) -> TypedNumber | None:
    """None if the cell is no number."""
    text = unicodedata.normalize("NFKC", cell[: _MAX_LENGTH + 1]).replace("\u2212", "-").replace("\u2019", "'").strip()
    in_brackets = text.startswith("(") and text.endswith(")")  # as accountants write a negative amount
    found = _CELL.fullmatch(text[1:-1] if in_brackets else text)
    if not found or len(cell) > _MAX_LENGTH or (found["currency"] and found["unit"]):
        return None
    unit, negative = found["currency"] or found["unit"], in_brackets or "-" in (found["sign"], found["late_sign"])
    factor = (-1 if negative else 1) * _SCALES.get(found["scale"], 1) / (100 if unit == "%" else 1)
    values = {
        name: factor * float(re.sub(rf"[^\d{mark}]", "", found["digits"]).replace(mark, ".") + found["exponent"])
        for name, mark in DECIMAL_MARKS.items()
        if _DIGITS[name].fullmatch(found["digits"])
    }
    return TypedNumber(values, unit) if values and all(map(math.isfinite, values.values())) else None
