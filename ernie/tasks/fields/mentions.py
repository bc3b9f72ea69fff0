"""Finds dates, numbers and durations in a text, in English and Chinese, and says what each can mean."""

import datetime
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

from dateutil.parser import parserinfo
from text_to_num import alpha2digit

from reader.dates import DATE_ORDERS, date_readings

DECIMAL_MARKS = {"point": ".", "comma": ","}


class Value(NamedTuple):
    key: str  # what two spellings of one value share
    shown: str


class Mention(NamedTuple):
    start: int
    end: int
    # By convention: an order of day and month, or a decimal mark. Only those under which it makes sense are there.
    readings: dict[str, Value]
    # Other things that a sheet might make of it, such as 0.05 of 5%. Each has a name, and a value by convention.
    extras: tuple[tuple[str, dict[str, Value]], ...] = ()

    def extras_under(self, convention: str | None) -> dict[str, Value]:
        return {name: under(convention, own) for name, own in self.extras}


def under(convention: str | None, readings: dict[str, Value]) -> Value:
    """Or under the first that makes sense, if that one does not."""
    return readings.get(convention or "") or next(iter(readings.values()))


_UNITS = "one|two|three|four|five|six|seven|eight|nine"
_NUMBER_WORD = (
    rf"(?:(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|{_UNITS}|ten|eleven"
    r"|twelve|hundred|thousand|million|billion)\b"
)
_IN_WORDS = rf"\b{_NUMBER_WORD}(?:(?:[\s-]{{1,3}}|\sand\s){_NUMBER_WORD}){{0,12}}"
_ORDINAL = r"\b(?:(?:twenty|thirty)[\s-])?(?:first|second|third|[a-z]{3,9}th)\b"
_HANZI = "[〇○零一二两三四五六七八九十百千壹贰叁肆伍陆柒捌玖拾佰仟]"
_MONTH = r"(?P<month>(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6})(?![a-z])\.?"
_GAP = r"[\s,._/-]{0,6}"
_DAY = rf"(?P<day>(?<!\d)\d{{1,2}}(?!\d)|{_ORDINAL})(?:\s?(?:s ?t|n ?d|r ?d|t ?h)\b)?"  # a PDF may split "th"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![a-z]){_MONTH}{_GAP}(?:the\s)?{_DAY}{_GAP}(?:of\s)?(?P<year>\d{{4}})(?!\d)",
        rf"{_DAY}{_GAP}(?:day{_GAP})?(?:of{_GAP})?{_MONTH}{_GAP}(?:in\sthe\syear\s)?(?P<year>\d{{4}}|\d\d(?![:.]\d))(?!\d)",
        rf"(?P<year>\d{{4}}|(?:{_HANZI}|[0OＯ]){{4}})\s?年\s?(?P<month>\d\d?|{_HANZI}{{1,3}})\s?月\s?(?P<day>\d\d?|{_HANZI}{{1,3}})\s?[日号]",
    )
]
_NUMERIC_DATE = re.compile(r"(?<![\d.])\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}(?!\d)|(?<![\d.,])\d{8}(?![\d]|[.,]\d)")
_SCALES = {
    "thousand": 3,
    "k": 3,
    "million": 6,
    "mn": 6,
    "m": 6,
    "billion": 9,
    "bn": 9,
    "万": 4,
    "千万": 7,
    "百万": 6,
    "亿": 8,
}
_NUMBER = re.compile(
    r"(?P<digits>\d{1,3}(?:[\u00a0\u202f']\d{3})+(?:[.,]\d+)?|\d{1,3}(?: \d{3})+,\d\d(?!\d)"
    # A plain space may also stand between two numbers, so it groups digits only before 000 or a currency.
    r"|[1-9]\d{0,2}(?: \d{3})+(?:(?<= 000)(?![.,]?\d)|(?= ?(?:€|zł|(?:EUR|CHF|kr)\b)))"
    r"|\d+(?:[.,]\d+)*|(?<![^\s$€£¥(−-])\.\d+(?![.,]?\d))"
    rf"(?:\s?(?P<scale>(?:thousand|million|billion|mn|bn)\b|[千百]?万|亿)|(?P<letter>[km])\b)?"
    rf"|(?P<words>{_IN_WORDS})|(?P<hanzi>{_HANZI}(?:{_HANZI}|[万亿]){{0,24}}(?:[元圆](?:{_HANZI}{{1,2}}[角分]){{0,2}})?)",
    re.IGNORECASE,
)
_MINUS_BEFORE = re.compile(r"(?<![\w-])[-−–(] ?(?:[$€£¥]|[A-Z]{2,3} ?)?$")
_MINUS_AFTER = re.compile(r"(?<=[.,]\d\d)-(?!\S)")  # as ledgers print it
# A unit of time -> how it is shown, and how many months or days it is.
_PERIODS = {
    **dict.fromkeys(("year", "yr", "年"), ("year", 12, "months")),
    **dict.fromkeys(("quarter", "季度"), ("quarter", 3, "months")),
    **dict.fromkeys(("month", "月"), ("month", 1, "months")),
    **dict.fromkeys(("week", "周", "星期"), ("week", 7, "days")),
    **dict.fromkeys(("day", "天", "日"), ("day", 1, "days")),
    **dict.fromkeys(("hour", "小时"), ("hour", 1, "hours")),
}
_DURATION = re.compile(
    rf"(?:(?P<words>{_IN_WORDS})(?:[\s-]{{0,3}}[(\[]\s?(?P<again>\d{{1,4}})\s?[)\]])?"
    rf"|(?<![\d.,])(?P<digits>\d{{1,4}}(?:\.\d+)?)(?:\s?\({_IN_WORDS}\)|\))?|\b(?P<article>an?|another|each)(?=\s))"
    r"[\s-]{0,4}(?:(?:additional|business|calendar|consecutive|contract|full|further|successive|working)\s{1,3}){0,2}"
    r"(?P<unit>year|yr|quarter|month|week|day|hour)s?\b"
    rf"|(?P<annual>\b(?:year[\s-]to[\s-]year|annual(?:ly)?|yearly)\b)|(?P<monthly>\bmonth[\s-]to[\s-]month\b)"
    rf"|(?<![\d年月])(?<!{_HANZI})(?P<hanzi>\d{{1,3}}|{_HANZI}{{1,6}}|半)\s?(?:[(（]\w{{1,6}}[)）])?\s?个?(?:工作|自然)?"
    rf"(?P<hanzi_unit>年|季度|月|周|星期|天|日|小时)(?!\d{{1,2}}[月日])",
    re.IGNORECASE,
)


def dates_in(text: str) -> Iterator[Mention]:
    for pattern in _DATES:
        for found in pattern.finditer(text):
            year, day = (
                _whole_number(found["year"].upper().replace("O", "0").replace("Ｏ", "0")),
                _whole_number(found["day"]),
            )
            month = parserinfo().month(found["month"]) or _whole_number(found["month"])
            try:
                date = datetime.date(parserinfo().convertyear(year), month, day)
            except ValueError:
                continue
            yield Mention(*found.span(), dict.fromkeys(DATE_ORDERS, date_value(date)))
    for found in _NUMERIC_DATE.finditer(text):
        digits = found[0].replace(" ", "")
        spellings = (
            [digits]
            if found[1]
            else [f"{digits[:4]}-{digits[4:6]}-{digits[6:]}", f"{digits[:2]}/{digits[2:4]}/{digits[4:]}"]
        )
        for readings in map(date_readings, spellings):
            if readings := {order: own for order, own in readings.items() if 1900 <= own.year < 2200}:
                yield Mention(*found.span(), {order: date_value(own.date()) for order, own in readings.items()})
                break


def numbers_in(text: str) -> Iterator[Mention]:
    for found in _NUMBER.finditer(text):
        if found["digits"]:
            amounts = _amounts(found["digits"])
        else:
            amount = _spelt_number(found["words"] or found["hanzi"])
            amounts = {} if amount is None else dict.fromkeys(DECIMAL_MARKS, amount)
        if not amounts:
            continue
        (start, end), factors = found.span(), dict[str, Decimal]()
        if found["letter"]:  # 5m may be metres
            factors["scaled"] = Decimal(10) ** _SCALES[found["letter"].lower()]
        elif found["scale"]:
            amounts = {mark: own.scaleb(_SCALES[found["scale"].lower()]) for mark, own in amounts.items()}
            factors["unscaled"] = Decimal(10) ** -_SCALES[found["scale"].lower()]
        if re.match(r" ?(%|％|per ?cent)", text[end : end + 9]):
            factors["fraction"] = Decimal("0.01")
        if _MINUS_BEFORE.search(text[max(start - 7, 0) : start]) or _MINUS_AFTER.match(text, end):
            factors |= {f"negative {name}".strip(): -own for name, own in {"": Decimal(1), **factors}.items()}
        extras = tuple((name, _times(factor, amounts)) for name, factor in factors.items())
        yield Mention(start, end, _times(Decimal(1), amounts), extras)


def _times(factor: Decimal, amounts: dict[str, Decimal]) -> dict[str, Value]:
    return {mark: number_value(factor * own) for mark, own in amounts.items()}


def durations_in(text: str) -> Iterator[Mention]:
    for found in _DURATION.finditer(text):
        unit = (found["unit"] or found["hanzi_unit"] or ("year" if found["annual"] else "month")).lower()
        spelt = found["again"] or found["digits"] or found["words"] or found["hanzi"] or "1"
        if (count := Decimal("0.5") if spelt == "半" else _spelt_number(spelt)) and count < 1900:  # else it is a year
            name, size, base = _PERIODS[unit]
            shown = f"{_plain(count)} {name}{'s' * (count != 1)}"
            yield Mention(*found.span(), {"": Value(f"{_plain(count * size)} {base}", shown)})


FINDERS: dict[str, Callable[[str], Iterator[Mention]]] = {
    "date": dates_in,
    "number": numbers_in,
    "duration": durations_in,
}


def date_value(date: datetime.date) -> Value:
    return Value(date.isoformat(), date.isoformat())


def number_value(number: Decimal) -> Value:
    return Value(_plain(number), _plain(number))


def _plain(number: Decimal) -> str:
    return format(number.normalize() + 0, "f")


def _amounts(digits: str) -> dict[str, Decimal]:
    """By decimal mark. 1,234 makes sense under both, and 1,234.50 under one."""
    from price_parser.parser import parse_number  # slow to import, and only fields need it

    digits, amounts = re.sub(r"^\.", "0.", re.sub(r"[\s']", "", digits)), {}
    for name, mark in DECIMAL_MARKS.items():
        other = re.escape("," if mark == "." else ".")
        if re.fullmatch(
            rf"(?:\d{{1,24}}|[1-9]\d{{0,2}}(?:{other}\d{{2,3}}){{0,6}}{other}\d{{3}})(?:{re.escape(mark)}\d+)?", digits
        ):
            amounts[name] = parse_number(digits, mark)
    return {name: amount for name, amount in amounts.items() if amount is not None}


def _spelt_number(words: str) -> Decimal | None:
    """Of digits, English words or Chinese numerals."""
    try:
        if words.isascii():
            return Decimal(re.sub("st|nd|rd|th", "", alpha2digit(" ".join(words.lower().split()), "en", threshold=0)))
        import cn2an  # slow to import, and only Chinese numerals need it

        return Decimal(str(cn2an.cn2an(words.replace("○", "〇").replace("圆", "元"), "smart")))
    except (ValueError, ArithmeticError, KeyError):
        return None


def _whole_number(words: str) -> int:
    """0 if it is none, which no date has."""
    return int(words) if words.isdecimal() else int(_spelt_number(words) or 0)
