"""Rejoins the words that a hyphen breaks at the end of a line."""

import re
from collections import Counter
from collections.abc import Sequence

_LETTER = r"[^\W\d_\u2e80-\U0010ffff]"
_WORD = re.compile(rf"{_LETTER}+(?:-{_LETTER}+)*")
_HYPHEN = re.compile("([-\u2010\xad]) ?\n")
_BREAK = re.compile(rf"(?<!{_LETTER})({_LETTER}+){_HYPHEN.pattern}({_LETTER}+)")
# Halves of common compounds, for those that a document uses only once.
_FIRST_HALVES = re.compile("all|cross|e|first|full|half|high|long|low|non|one|second|self|short|third|three|two|well")
_SECOND_HALVES = re.compile("based|called|day|free|known|month|off|owned|parties|party|related|specific|term|up|year")


def rejoin_words(pages: Sequence[str]) -> list[str]:
    """Makes "termi-nation" one word and keeps "third-party". The document's other words are the dictionary."""
    breaks = [found for page in pages if _HYPHEN.search(page) for found in _BREAK.finditer(page)]
    if not breaks:
        return [page.replace("\xad", "") for page in pages]
    words = Counter(_WORD.findall("\n".join(pages).lower()))
    halves = [(found[1].lower(), found[3].lower()) for found in breaks]
    words -= Counter(half for pair in halves for half in pair)
    # Many programs break lines only at hyphens that are there already.
    breaks_words = sum(f"{a}-{b}" in words for a, b in halves) < 3 + sum(a + b in words for a, b in halves)

    def rejoined(found: re.Match[str]) -> str:
        first, hyphen, second = found.groups()
        a, b = first.lower(), second.lower()
        if hyphen == "\xad" or words[a + b] > words[f"{a}-{b}"]:
            return first + second
        if b in ("and", "or") and f"{a}-{b}" not in words and not found.string.startswith("-", found.end()):
            return f"{first}- {second}"  # pre- and post-closing
        is_compound = (
            f"{a}-{b}" in words
            or not breaks_words
            or (second[0].isupper() and not first.isupper())
            or found.string.endswith("-", 0, found.start())
            or found.string.startswith("-", found.end())
            or _FIRST_HALVES.fullmatch(a)
            or _SECOND_HALVES.fullmatch(b)
            or all(len(half) > 2 and half in words for half in (a, b))
        )
        return f"{first}-{second}" if is_compound else first + second

    return [_BREAK.sub(rejoined, page).replace("\xad", "") for page in pages]
