"""What sets some documents apart from others: points to cluster them by, and words for a person to read."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ernie.linear.tfidf import Vocabulary
from reader.corpus import HasText
from reader.terms import Words
from tokenization.text import UNSPACED

DIMENSIONS = 100
MAX_CHARACTERS = 5000  # of each document
MAX_OTHERS_SHARE = 0.25  # a word that more of the other documents have is a common word
_WORD = re.compile(rf"[^\W\d_{UNSPACED}]{{3,24}}")
_RUN = re.compile(rf"[{UNSPACED}]{{2,}}")


def main_directions(examples: Sequence[HasText]) -> np.ndarray:
    """[N, dimensions] at unit length: the main directions of their TF-IDF."""
    words = Words.of(examples)
    counts = words.count("words", words.documents)
    features = Vocabulary.by_rarity(counts, 1).features(counts)
    directions, sizes, _ = randomized_svd(features, min(DIMENSIONS, *features.shape), random_state=0)
    return normalize(directions * sizes)


def readable_words(texts: Sequence[str]) -> list[list[str]]:
    """Each text's. Of overlapping pairs of Chinese characters, the commonest is taken for the word."""
    openings = [text[:MAX_CHARACTERS].lower() for text in texts]
    runs = [[[run[at : at + 2] for at in range(len(run) - 1)] for run in _RUN.findall(text)] for text in openings]
    counts = Counter(pair for own in runs for pairs in own for pair in pairs)

    def likely_words(pairs: list[str]) -> list[str]:
        around = [0, *map(counts.__getitem__, pairs), 0]
        return [pair for at, pair in enumerate(pairs) if around[at + 1] >= max(around[at], around[at + 2])]

    return [
        _WORD.findall(text) + [word for pairs in own for word in likely_words(pairs)]
        for text, own in zip(openings, runs, strict=True)
    ]


def telling_words(texts: Sequence[str], members: np.ndarray, count: int = 8) -> list[list[str]]:
    """For each group, the words that its documents have most in excess of the others. `members` is [texts, groups]."""
    if not any(by_text := readable_words(texts)):
        return [[] for _ in members.T]
    vectorizer = CountVectorizer(analyzer=list, binary=True)
    has_word, words = vectorizer.fit_transform(by_text), vectorizer.get_feature_names_out()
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
