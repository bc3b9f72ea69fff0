"""Exact match and F1 of one answer, as the SQuAD and CMRC2018 evaluations define them."""

from __future__ import annotations

import re
from collections import Counter
from difflib import SequenceMatcher
from string import punctuation

from ernie.tasks.numerics import f_score

_ENGLISH_MARKS = str.maketrans("", "", punctuation)
_CHINESE_MARKS = str.maketrans("", "", "-:_*^/\\~`+=，。：？！“”；’《》·、「」（）－～『』")
# CMRC2018 takes each Chinese character as a word and leaves the rest to NLTK, for which this stands in.
_CHINESE_WORD = re.compile(r"[\u4e00-\u9fa5]|[^\W\u4e00-\u9fa5]+(?:[.,][0-9]+)*|\S")


def english_scores(found: str, expected: str) -> tuple[float, float]:
    """Bags of words, without case, punctuation or articles."""
    ours, theirs = (
        re.sub(r"\b(a|an|the)\b", " ", text.lower().translate(_ENGLISH_MARKS)).split() for text in (found, expected)
    )
    if not (ours and theirs):
        return float(ours == theirs), float(ours == theirs)
    return float(ours == theirs), f_score((Counter(ours) & Counter(theirs)).total(), len(ours), len(theirs))


def chinese_scores(found: str, expected: str) -> tuple[float, float]:
    """The longest common run of words, without case or punctuation."""
    texts = [text.lower().strip().translate(_CHINESE_MARKS) for text in (found, expected)]
    ours, theirs = map(_CHINESE_WORD.findall, texts)
    if not (ours and theirs):
        return float(ours == theirs), float(ours == theirs)
    common = SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match().size
    return float(texts[0] == texts[1]), f_score(common, len(ours), len(theirs))


def best_scores(found: str, accepted: list[str], chinese: bool) -> tuple[float, float]:
    """Against whichever accepted answer suits each best. Without any, the right answer is the empty one."""
    exact, f1 = zip(
        *((chinese_scores if chinese else english_scores)(found, one) for one in accepted or [""]), strict=True
    )
    return max(exact), max(f1)
