"""Writes a number in one of the formats of Word's lists."""

import unicodedata
from collections.abc import Callable
from string import ascii_lowercase

_LARGEST = 9_999  # larger numbers are written in digits
_ROMAN = (
    ("", "m", "mm", "mmm", "mmmm", "mmmmm", "mmmmmm", "mmmmmmm", "mmmmmmmm", "mmmmmmmmm"),
    ("", "c", "cc", "ccc", "cd", "d", "dc", "dcc", "dccc", "cm"),
    ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"),
    ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"),
)
_UNITS = (
    *("", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"),
)
_TENS = ("", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_ORDINALS = {
    "one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth",
    "twelve": "twelfth",
}  # fmt: skip


def numeral(number: int, kind: str) -> str | None:
    """None for a format that is not known."""
    if kind in ("none", "bullet"):
        return ""
    if kind == "decimalZero":
        return f"{number:02}"
    if kind not in _FORMATS:
        return None
    return _FORMATS[kind](number) if 0 < number <= _LARGEST else str(number)


def _roman(number: int) -> str:
    return "".join(place[int(digit)] for place, digit in zip(_ROMAN, f"{number:04}", strict=True))


def _letters(number: int) -> str:
    """Word goes on from z with aa, bb and cc."""
    rounds, index = divmod(number - 1, 26)
    return ascii_lowercase[index] * (rounds % 30 + 1)


def _ordinal(number: int) -> str:
    return f"{number}{'th' if number % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _words(number: int) -> str:
    if number >= 100:
        return str(number)
    return _UNITS[number] if number < 20 else f"{_TENS[number // 10]}-{_UNITS[number % 10]}".rstrip("-")


def _ordinal_words(number: int) -> str:
    if number >= 100:
        return _ordinal(number)
    tens, dash, last = _words(number).rpartition("-")
    return tens + dash + _ORDINALS.get(last, last[:-1] + "ieth" if last.endswith("y") else last + "th")


def _chinese(number: int, mode: str = "low") -> str:
    from cn2an import an2cn  # slow to import

    return an2cn(number, mode)


def _digits(digits: str) -> Callable[[int], str]:
    return lambda number: "".join(digits[int(digit)] for digit in str(number))


def _listed(symbols: str) -> Callable[[int], str]:
    return lambda number: symbols[number - 1] if number <= len(symbols) else str(number)


def _series(first: str, count: int) -> Callable[[int], str]:
    start = ord(unicodedata.lookup(first))
    return _listed("".join(map(chr, range(start, start + count))))


_chinese_digits = _digits("〇一二三四五六七八九")


def _chinese_counting(number: int) -> str:
    return _chinese(number) if number < 100 else _chinese_digits(number)


_FORMATS: dict[str, Callable[[int], str]] = {
    "decimal": str,
    "decimalHalfWidth": str,
    "numberInDash": "- {} -".format,
    "lowerRoman": _roman,
    "upperRoman": lambda number: _roman(number).upper(),
    "lowerLetter": _letters,
    "upperLetter": lambda number: _letters(number).upper(),
    "ordinal": _ordinal,
    "cardinalText": lambda number: _words(number).capitalize(),
    "ordinalText": lambda number: _ordinal_words(number).capitalize(),
    "decimalFullWidth": _digits("０１２３４５６７８９"),
    "decimalFullWidth2": _digits("０１２３４５６７８９"),
    "decimalEnclosedCircle": _series("CIRCLED DIGIT ONE", 20),
    "decimalEnclosedCircleChinese": _series("CIRCLED DIGIT ONE", 10),
    "decimalEnclosedParen": _series("PARENTHESIZED DIGIT ONE", 20),
    "decimalEnclosedFullstop": _series("DIGIT ONE FULL STOP", 20),
    "ideographEnclosedCircle": _series("PARENTHESIZED IDEOGRAPH ONE", 10),
    "ideographTraditional": _listed("甲乙丙丁戊己庚辛壬癸"),
    "ideographZodiac": _listed("子丑寅卯辰巳午未申酉戌亥"),
    "ideographDigital": _chinese_digits,
    "taiwaneseDigital": _chinese_digits,
    "chineseCounting": _chinese_counting,
    "taiwaneseCounting": _chinese_counting,
    "chineseCountingThousand": _chinese,
    "taiwaneseCountingThousand": _chinese,
    "japaneseCounting": lambda number: _chinese(number).replace("零", "").replace("一百", "百").replace("一十", "十"),
    "chineseLegalSimplified": lambda number: _chinese(number, "up"),
    "ideographLegalTraditional": lambda number: _chinese(number, "up").translate(str.maketrans("贰叁陆", "貳參陸")),
}
