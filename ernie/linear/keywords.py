"""The words that set some documents apart from the others, for a person to read."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from tokenization.text import UNSPACED

MAX_CHARACTERS = 5000  # of each document
MAX_OTHERS_SHARE = 0.25  # a word that more of the other documents have is a common word
_WORD = re.compile(rf"[^\W\d_{UNSPACED}]{{3,24}}")
_PAIR = re.compile(rf"(?=([{UNSPACED}]{{2}}))")  # most Chinese words have two characters


def readable_words(text: str) -> list[str]:
    opening = text[:MAX_CHARACTERS]
    return _WORD.findall(opening.lower()) + _PAIR.findall(opening)


def telling_words(texts: Sequence[str], members: np.ndarray, count: int = 8) -> list[list[str]]:
    """For each group, the words that its documents have most in excess of the others. `members` is [texts, groups]."""
    if not any(map(readable_words, texts)):
        return [[] for _ in members.T]
    vectorizer = CountVectorizer(analyzer=readable_words, binary=True)
    has_word, words = vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()
    everywhere, by_group = np.ravel(has_word.sum(0)), sparse.csr_matrix(members.T.astype(int)) @ has_word
    found = []
    for own, size in zip(by_group, members.sum(0), strict=True):
        share, others = own.data / max(size, 1), (everywhere[own.indices] - own.data + 0.5) / (len(texts) - size + 1)
        is_telling = (
            (own.data >= min(2, size)) & (share > others) & (others <= max(MAX_OTHERS_SHARE, others.min(initial=1)))
        )
        scores = np.where(is_telling, np.sqrt(share) * np.log(share / others), 0)
        found.append([words[own.indices[at]] for at in np.argsort(-scores, kind="stable")[:count] if scores[at] > 0])
    return found
