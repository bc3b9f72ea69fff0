"""A cell's value as text, the same from every format."""

import datetime
import math
import re
import unicodedata
from decimal import Decimal

from reader.tables.table import Problem

# 1.0 and 1.00E+00, but not 007 or 1E5, which may be codes.
_FORMATTED_NUMBER = re.compile(r"-?[0-9]{1,15}(\.0+|(\.[0-9]{1,15})?[eE]\+0[0-9])")
# str.strip leaves zero-width spaces and byte-order marks, which come along when a label is pasted.
_INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff"


class BadCell(Exception):
    """Its cause completes a sentence that starts with the cell's name."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause, self.remedy = cause, remedy


def cell_text(value: object) -> str:
    if isinstance(value, str):
        if not value.isascii():
            try:
                value.encode()
            except UnicodeEncodeError:
                raise BadCell("is not valid Unicode", "Correct it (--encoding may help)") from None
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if math.isinf(value):
            raise BadCell("is infinite", "Correct it")
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    if isinstance(value, bytes):
        return cell_text(value.decode("utf-8", "surrogateescape"))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, Problem):
        raise BadCell(*value)
    if isinstance(value, list | tuple | dict):
        raise BadCell("holds a list or an object instead of one value", "Give each document a row of its own")
    return str(value)


def label_text(value: object) -> str:
    """Spreadsheets and pandas turn the label 1 into 1.0, and people leave spaces around it."""
    if isinstance(value, list):
        return "|".join(label_text(cell_text(item)) for item in value)
    label = cell_text(value).strip().strip(_INVISIBLE).strip()
    if not label.isascii():
        # Chinese keyboards type full-width digits, and macOS stores a folder's accents as separate marks.
        label = unicodedata.normalize("NFKC" if label.isdecimal() else "NFC", label)
    if _FORMATTED_NUMBER.fullmatch(label) and (number := Decimal(label)) == int(number):
        return str(int(number))
    return label
