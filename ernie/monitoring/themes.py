"""What the documents that are out of scope are about: their clusters, each with the words that set it apart."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize

from ernie.linear.keywords import main_directions, telling_words
from ernie.monitoring.sample import SampledText
from ernie.splits.minhash import linked
from ernie.splits.near_duplicates import members_of, near_duplicates

MAX_THEMES = 12
MIN_DOCUMENTS = 3  # of a theme
DIRECTIONS_PER_THEME = 2  # the further directions of TF-IDF hold single documents' own words
MIN_COMMON_WORDS = 3  # clusters with so many telling words in common are one theme


class Theme(NamedTuple):
    words: list[str]
    texts: list[SampledText]  # the most typical first, and near-duplicates of earlier ones last

    @property
    def documents(self) -> int:
        return sum(text.copies for text in self.texts)


def find_themes(strangers: Sequence[SampledText], familiar: Sequence[str]) -> list[Theme]:
    """The largest first. Their words are those that the `familiar` texts and the other themes lack."""
    if not strangers:
        return []
    families = [
        [strangers[row] for row in rows] for rows in members_of(near_duplicates([one.example for one in strangers]))
    ]
    points, clusters = _clustered(families)
    texts = [f"{family[0].example.text} {family[0].example.text_b or ''}" for family in families] + list(familiar)

    def words_of(numbers: np.ndarray) -> list[list[str]]:
        return telling_words(
            texts, np.pad(np.eye(numbers.max() + 1, dtype=bool)[numbers], ((0, len(familiar)), (0, 0)))
        )

    words = list(map(set, words_of(clusters)))
    are_alike = np.array([[len(one & other) >= MIN_COMMON_WORDS for other in words] for one in words])
    clusters, themes = linked(len(words), *np.nonzero(are_alike))[clusters], []
    for rows, own_words in zip(members_of(clusters), words_of(clusters), strict=True):
        ordered = [families[row] for row in rows[np.argsort(-points[rows] @ points[rows].mean(0), kind="stable")]]
        themes.append(Theme(own_words, [own[0] for own in ordered] + [one for own in ordered for one in own[1:]]))
    return sorted((one for one in themes if one.documents >= MIN_DOCUMENTS), key=lambda one: -one.documents)


def _clustered(families: Sequence[Sequence[SampledText]]) -> tuple[np.ndarray, np.ndarray]:
    """A point [N, directions] and a cluster [N] for each set of near-duplicates. A large set pulls a cluster to it."""
    sizes = np.array([sum(one.copies for one in family) for family in families])
    count, examples = min(round((sizes.sum() / 2) ** 0.5), MAX_THEMES, len(sizes)), [own[0].example for own in families]
    if count < 2 or not any(letter.isalnum() for one in examples for letter in one.text):
        return np.ones((len(sizes), 1)), np.zeros(len(sizes), int)
    points = normalize(main_directions(examples)[:, : DIRECTIONS_PER_THEME * count])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of fewer distinct points than clusters
        clusters = KMeans(count, n_init=5, random_state=0).fit_predict(points, sample_weight=sizes)
    return points, np.unique(clusters, return_inverse=True)[1]
