"""Whether more documents are out of scope than chance explains, and which labels have become commoner or rarer."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from scipy import stats

from ernie.tasks import Prediction

FALSE_ALARM_RATE = 0.01
# A share must move by more than 1 point and a fifth of itself, or by 5 points. Without this tolerance a large file
# would always drift, as a stored model never answers quite as the models of its folds did.
MIN_TOLERANCE, RELATIVE_TOLERANCE, MAX_TOLERANCE = 0.01, 0.2, 0.05
QUANTILES = (np.arange(2000) + 0.5) / 2000  # to average over a distribution


class Reference(Protocol):
    """What a model's scope records of the familiar documents that it was fitted on."""

    @property
    def expected(self) -> float:
        """The share of them that is marked out of scope."""

    @property
    def documents(self) -> int:
        """How many of them are independent."""

    @property
    def label_shares(self) -> Mapping[str, float]:
        """The share of them that the model gave each label."""


@dataclass
class AnswerCounts:
    """A stranger is a document that is out of scope."""

    documents: float = 0
    strangers: float = 0
    labels: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    strangers_labels: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, answer: Prediction, weight: float = 1) -> None:
        as_stranger = 0 if answer["in_scope"] else weight
        self.documents += weight
        self.strangers += as_stranger
        for name in answer["labels"] if "labels" in answer else [answer["label"]]:
            self.labels[name] += weight
            self.strangers_labels[name] += as_stranger


def drift_verdict(
    answers: Sequence[Prediction], scope: Reference, groups: np.ndarray | None = None, whole: AnswerCounts | None = None
) -> dict[str, Any]:
    """What `ernie drift` prints, but for the themes.

    `groups` [N] numbers the near-duplicates, which count as one document in the tests. Where the answers are a sample,
    `whole` has the counts of all, for the shares that are shown.
    """
    numbers = range(len(answers)) if groups is None else groups.tolist()
    sizes, given, independent = Counter(numbers), AnswerCounts(), AnswerCounts()
    for answer, number in zip(answers, numbers, strict=True):
        given.add(answer)
        independent.add(answer, 1 / sizes[number])
    whole, count, most = whole or given, len(sizes), most_strangers(len(sizes), scope)
    return {
        "drifted": round(independent.strangers) > most,
        "out_of_scope": whole.strangers / whole.documents,
        "expected": float(scope.expected),
        "labels": _label_mix(whole, independent, scope),
        "themes": [],
        "documents": int(whole.documents),
        "independent": {
            "documents": count,
            "out_of_scope": round(independent.strangers) / count,
            "limit": most / count,
        },
    }


def tolerance(share: Any) -> Any:
    return np.minimum(MIN_TOLERANCE + RELATIVE_TOLERANCE * share, MAX_TOLERANCE)


def most_strangers(documents: int, scope: Reference) -> int:
    """How many of so many familiar documents may be marked: more are, in at most `FALSE_ALARM_RATE` of all files.

    A threshold that k of n reference documents exceed is exceeded by a share of all that follows Beta(k + 1, n - k).
    """
    marked = scope.expected * scope.documents
    shares = stats.beta.ppf(QUANTILES, marked + 1, max(scope.documents - marked, 1)) + tolerance(scope.expected)

    def is_rarely_exceeded(count: int) -> bool:
        return stats.binom.sf(count, documents, np.minimum(shares, 1)).mean() <= FALSE_ALARM_RATE

    return bisect_left(range(documents), True, key=is_rarely_exceeded)


def _label_mix(whole: AnswerCounts, independent: AnswerCounts, scope: Reference) -> dict[str, dict[str, Any]]:
    """The largest change comes first. `moved` is by Fisher's exact test, with Bonferroni's correction."""
    names = list(dict.fromkeys([*scope.label_shares, *whole.labels]))
    expected, count = np.array([scope.label_shares.get(name, 0.0) for name in names]), round(independent.documents)
    # [2, labels]. Copies count in the expected shares, but must prove nothing, so a move has to show both ways.
    shares = np.array([[own.labels[name] / own.documents for name in names] for own in (whole, independent)])
    now, before = np.round(shares * count), np.round(expected * scope.documents)
    by_chance = stats.hypergeom(count + scope.documents, now + before, count)
    tail = np.minimum(by_chance.cdf(now), by_chance.sf(now - 1))
    moved = (2 * len(names) * tail <= FALSE_ALARM_RATE) & (np.abs(shares - expected) > tolerance(expected))
    mix = {
        name: {
            "share": whole.labels[name] / whole.documents,
            "expected": float(share),
            "moved": bool(has_moved),
            "out_of_scope": whole.strangers_labels[name] / max(whole.labels[name], 1),
        }
        for name, share, has_moved in zip(names, expected, moved.all(0), strict=True)
    }
    return dict(sorted(mix.items(), key=lambda pair: -abs(pair[1]["share"] - pair[1]["expected"])))
