"""Where English sentences start: an approximation of Punkt, which ERNIE-Doc was trained with.

Saved models depend on these rules. A change needs a new option of `BPETokenizer`, with the old rules kept.
"""

import re

_ABBREVIATIONS = frozenset(
    {"mr", "mrs", "ms", "dr", "prof", "st", "jr", "sr", "vs", "inc", "co", "corp", "ltd", "bros"}
    | {"lt", "col", "gen", "maj", "sen", "rep", "ft", "jan", "feb", "aug", "sept", "oct", "nov", "dec"}
    | {"u.s", "u.k", "u.s.a", "l.a", "n.y", "d.c", "a.m", "p.m", "ph.d"}
)
# After an abbreviation or an ellipsis, only a word that often opens sentences starts one.
_OPENER = re.compile(
    r"(?=[A-Z])(?i:the|but|i|it|in|he|they|this|there|these|if|however|although|even|many|most|some|so"
    r"|when|while|yet)\b"
)
_STOP = re.compile(r"""([.?!])(["')\]}]*) """)
_BEFORE_WORD = re.compile(r"""[ "(\[{;:*@?!),]""")
_NUMBER = re.compile(r"-?\d[\d,.-]*")
_LONGEST_WORD = 12  # Looking no further back keeps the time linear.


def mark_sentences(text: str) -> str:
    """In a text with collapsed whitespace, turn the space before each new sentence into a line feed."""
    return _STOP.sub(_mark, text)


def _mark(stop: re.Match[str]) -> str:
    if stop[1] == "." and not _period_ends_sentence(stop):
        return stop[0]
    return stop[0][:-1] + "\n"


def _period_ends_sentence(stop: re.Match[str]) -> bool:
    text, period = stop.string, stop.start()
    word = _BEFORE_WORD.split(text[max(0, period - _LONGEST_WORD) : period])[-1]
    if word.endswith(".") or word.lower().rpartition("-")[2] in _ABBREVIATIONS:
        return not stop[2] and _OPENER.match(text, stop.end()) is not None
    if stop[2]:
        return True
    following = text[stop.end() : stop.end() + 1]
    if len(word) == 1 and word.isalpha():  # An initial
        return not following.isalpha() or _OPENER.match(text, stop.end()) is not None
    return not (following.islower() and _NUMBER.fullmatch(word))
