"""One column of a sheet of values: how its cells are read, and where their values stand in a document."""

import datetime
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache

from price_parser.parser import OTHER_CURRENCY_SYMBOLS, SAFE_CURRENCY_SYMBOLS

from ernie.tasks.fields.mentions import DECIMAL_MARKS, FINDERS, Mention, Value, date_value, number_value, under
from ernie.tasks.fields.text import FieldText, Span, text_key

TYPES = ("text", "date", "number", "duration", "choice")
MAX_LIST_ITEMS = 40  # between the commas of one cell
EXCEL_EPOCH = datetime.date(1899, 12, 30)  # of its serial dates

# The letters of currencies' codes and signs. Single ones are left out, since B 1043 is a code.
CURRENCIES = {
    word
    for name in (*SAFE_CURRENCY_SYMBOLS, *OTHER_CURRENCY_SYMBOLS, "RMB")
    for word in re.findall(r"[^\W\d_]{2,}", name)
}
_CURRENCY_WORD = "|".join(sorted(word for word in CURRENCIES if not word.isupper()))

# What may stand in a cell beside a value of each type.
_BESIDE = {
    "date": re.compile(
        r"(?i)(?:[\W_]|the|and|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|[ap]m|utc|gmt"
        r"|t?\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[+-]\d{4})?)*"
    ),
    "number": re.compile(
        rf"(?:[\W_]|[A-Z]\$|(?<![A-Za-z])(?:[A-Z]{{2,3}}|{_CURRENCY_WORD})(?![A-Za-z])"
        r"|(?i:dollars?|euros?|per ?cent|and))*"
    ),
    "duration": re.compile(r"[\W_]*(?:[^\W\d_]+(?:[\W_]+|$)){0,2}"),
}
# What must stand between two of them. "555 123 4567" is no list, and nor is "1 year and 6 months".
_BETWEEN = {"date": "[,、/ ]|and", "number": "[,、/]|and", "duration": "[,、/]"}
_COMMA = re.compile(r"\s*(?:[,，、]|\band\b|&)\s*")


@dataclass(frozen=True)
class Field:
    """Its attributes are plain JSON values, since a model stores them."""

    name: str
    type: str
    several: bool = False  # a document can have more than one value
    separator: str | None = None  # --label_separator
    splits_at_commas: bool = False
    sheet_convention: str | None = None  # an order of day and month, or a decimal mark
    text_convention: str | None = None  # the documents' own; None where they have not shown it
    has_other_values: bool = False  # some of its values are plain text, though it has another type
    spellings: dict[str, str] = field(default_factory=dict)  # by key, as the sheet has it; of a choice, all its values

    @cached_property
    def choices(self) -> list[str]:
        """Their keys."""
        return list(self.spellings) if self.type == "choice" else []

    def values(self, cell: str | list[str], text: str) -> list[Value]:
        """Those in a cell, each once. The document shows whether a comma or a line break is part of one."""
        items = cell if isinstance(cell, list) else self._items(cell, text)
        return list(
            {
                value.key: value for item in items for value in self._read(item, self.sheet_convention) if value.key
            }.values()
        )

    def is_of_type(self, item: str) -> bool:
        return self.type not in FINDERS or bool(mentions_in_cell(self.type, item))

    def locate(self, value: Value, text: FieldText) -> list[Span]:
        """Wherever a document has that value."""
        if self.type == "choice":
            return []
        if self.type in FINDERS and not self.is_plain_text(value):
            found = (
                one for one in text.mentions(self.type) if any(own.key == value.key for _, own in self.readings(one))
            )
            return [text.span_of(one.start, one.end) for one in found]
        return text.occurrences(value.key) or text.nearest(value.key)

    def is_plain_text(self, value: Value) -> bool:
        return self.type not in FINDERS or not self.is_of_type(value.shown)

    def readings(self, mention: Mention) -> list[tuple[str, Value]]:
        """What a mention in a document can mean, each with the name of that way to read it."""
        extras = mention.extras_under(self.text_convention).items()
        if self.text_convention in mention.readings:
            return [("", mention.readings[self.text_convention]), *extras]
        names = {value: name for name, value in reversed(mention.readings.items())}
        return [*((name * (len(names) > 1), value) for value, name in names.items()), *extras]

    def spelt(self, value: Value) -> str:
        """As the sheet spells it, where the sheet has it. Dates and numbers are always plain."""
        if self.is_plain_text(value):
            return self.spellings.get(value.key, value.shown)
        return self.spellings.get(value.shown, value.shown) if self.type == "duration" else value.shown

    def key_of(self, spelt: str) -> str:
        """Of a value as an answer gives it."""
        return next(self._read(spelt, "point")).key

    def _items(self, cell: str, text: str) -> list[str]:
        if self.separator:
            return [cell] if self.separator == "none" else cell.split(self.separator)
        items = []
        for part in re.split("[;；|]", cell):
            is_whole = "\n" not in part.strip() or (self.type == "text" and has_text(text, part))
            for line in [part] if is_whole else part.splitlines():
                line = as_stated(line, text) if self.type == "text" else line
                items += (self.splits_at_commas and comma_items(line, text, self.type)) or [line]
        return items

    def _read(self, item: str, convention: str | None) -> Iterator[Value]:
        item = " ".join(item.split())
        if not (mentions := mentions_in_cell(self.type, item) if self.type in FINDERS else ()):
            yield Value(choice_key(item) if self.type == "choice" else text_key(item), item)
        for mention in mentions:
            value, extras = under(convention, mention.readings), mention.extras_under(convention)
            if "scaled" in extras and not re.fullmatch(r"[\d.,]+m", item):  # a bare 5m may be metres
                value = extras["scaled"]
            if "negative" in extras:
                value = number_value(-Decimal(value.key))
            yield value._replace(shown=item) if self.type == "duration" and len(mentions) == 1 else value


def choice_key(item: str) -> str:
    """Marks count, since A+ is not A."""
    return unicodedata.normalize("NFKC", item).casefold().strip(" .")


@lru_cache(1 << 14)
def mentions_in_cell(kind: str, item: str) -> Sequence[Mention]:
    """Empty unless the cell holds values of that type, and little else."""
    item = unicodedata.normalize("NFKC", item).strip()
    if item == "#DIV/0!":  # the one of Excel's errors that has a number in it
        return []
    if kind == "date" and re.fullmatch(r"[1-7]\d{4}(\.\d+)?", item):
        return [Mention(0, len(item), {"": date_value(EXCEL_EPOCH + datetime.timedelta(int(float(item))))})]
    if kind == "number" and re.fullmatch(r"-?\d(\.\d+)?[eE][+-]\d\d", item):
        return [Mention(0, len(item), dict.fromkeys(DECIMAL_MARKS, number_value(Decimal(item))))]
    if kind == "number" and re.fullmatch(r"\D*[1-9]\d{0,2}( \d{3})+([.,]\d+)?\D*", item):
        item = re.sub(r"(?<=\d) (?=\d)", "'", item)
    mentions = sorted(FINDERS[kind](item), key=lambda one: one.start) if len(item) < 400 else []
    ends, starts = [0, *(one.end for one in mentions)], [*(one.start for one in mentions), len(item)]
    gaps = [item[end:start] for end, start in zip(ends, starts, strict=True)]
    are_listed = all(re.fullmatch(rf"\W*(?:{_BETWEEN[kind]})\W*\w{{0,3}}\W*", gap) and gap != "/" for gap in gaps[1:-1])
    return mentions if are_listed and all(len(gap) < 60 and _BESIDE[kind].fullmatch(gap) for gap in gaps) else []


@lru_cache(4)
def _field_text(text: str) -> FieldText:
    return FieldText(text)


def has_text(text: str, item: str) -> bool:
    own, key = _field_text(text), text_key(item)
    return bool(own.occurrences(key) or own.nearest(key))


def as_stated(item: str, text: str) -> str:
    """The name "Smith, John" where the document has only "John Smith", and likewise "&" for "and" or the reverse."""
    inverted = re.sub(r"^\s*([^,]+), ([^,]+?)\s*$", r"\2 \1", item)
    for other in (inverted, item.replace(" & ", " and "), item.replace(" and ", " & ")):
        if other != item and other.lower() in text.lower() and not has_text(text, item):
            return other
    return item


def comma_items(cell: str, text: str, kind: str) -> list[str] | None:
    """The fewest pieces, cut at commas or "and", that the document has. None if it does not have them all.

    So "Acme, Inc., Beta LLC" is two names, because the document has "Acme, Inc." in one piece.
    """
    if kind == "choice":
        return re.split("[,，、]", cell)
    cuts = [(0, 0), *(found.span() for found in _COMMA.finditer(cell)), (len(cell), len(cell))]
    if kind != "text" or not 2 < len(cuts) <= MAX_LIST_ITEMS:
        return None
    own, best = _field_text(text), {0: list[str]()}  # by the cut that they end at
    for stop in range(1, len(cuts)):
        pieces = [(start, cell[cuts[start][1] : cuts[stop][0]]) for start in best]
        ways = [
            best[start] + [piece] for start, piece in pieces if not text_key(piece) or own.occurrences(text_key(piece))
        ]
        if ways:
            best[stop] = min(ways, key=len)
    return best.get(len(cuts) - 1)
