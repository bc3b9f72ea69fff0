"""Holdouts and folds that keep groups together, keep the classes in proportion, and respect time.

scikit-learn's `StratifiedGroupKFold` loops over groups, folds and classes in Python, which takes minutes on a large
file, and it cannot promise that every label keeps a training document.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ernie.splits.near_duplicates import members_of, near_duplicates, numbered

FOLDS = 5
MIN_SCORED = 4  # rows
LATE_SHARE = 0.5  # with times, the folds cover the latest half, so that each is scored after much earlier data
MAX_TIE_SHARE = 0.2  # of the rows; fewer with one time stay together, and more are ordered as the file has them
LARGE_SHARE = 0.25  # of the holdout; a group with more rows decides much of its score
# A stratified holdout shares the chance imbalance of a small file with the training rows, which flatters the score.
MIN_PER_STRATUM = 25  # groups, on average; with fewer, the holdout is a plain random sample
MAX_HELD_SHARE = 0.4  # of the rows; a larger group is never held out, as the model could not do without it


class Fold(NamedTuple):
    train: np.ndarray  # rows, in order
    scored: np.ndarray


@dataclass(frozen=True)
class Splitter:
    groups: np.ndarray  # [N], numbered from 0 as they first occur; a group stays on one side of every split
    strata: np.ndarray  # [N], the classes to keep in proportion
    times: np.ndarray | None = None  # [N]; where there are any, later rows are scored by what earlier ones teach
    scores_every_row: bool = False  # with times, a period is scored by all the others, and not only the earlier ones

    @classmethod
    def of_independent(cls, strata: np.ndarray) -> "Splitter":
        return cls(np.arange(len(strata)), strata)

    def __len__(self) -> int:
        return len(self.groups)

    def __getitem__(self, rows: np.ndarray) -> "Splitter":
        """For these rows alone, which are then numbered from 0."""
        times = None if self.times is None else self.times[rows]
        return replace(self, groups=numbered(self.groups[rows].tolist()), strata=self.strata[rows], times=times)

    @cached_property
    def sizes(self) -> np.ndarray:
        """[groups], their rows."""
        return np.bincount(self.groups)

    def folds(self, count: int = FOLDS) -> Iterator[Fold]:
        """Fewer than `count` where there are fewer groups. With times, the latest fold comes first."""
        numbers = self._periods(count) if self.times is not None else self._dealt(count)
        looks_back = self.times is not None and not self.scores_every_row
        for number in range(count):
            train, scored = (numbers > number if looks_back else numbers != number), numbers == number
            if train.any() and scored.any():
                yield Fold(np.flatnonzero(train), np.flatnonzero(scored))

    def holdout(
        self, share: float, seed: int, labels: Sequence[Sequence[Hashable]], among: np.ndarray | None = None
    ) -> np.ndarray:
        """[N] bool, about that share of the rows. `labels` lists each row's.

        Without times, every group has the same chance, so that rare classes count as much in the score as in the file,
        but each label keeps a group to train on. `among` [N] bool limits the choice to the groups of those rows.
        """
        if self.times is not None:
            return self._latest(share)
        generator, rows = np.random.default_rng(seed), members_of(self.groups)
        group_labels = [{label for row in own for label in labels[row]} for own in rows]
        remaining = Counter(label for own in group_labels for label in own)
        candidates = generator.permutation(len(rows) if among is None else np.unique(self.groups[among]))
        candidates = candidates[self.sizes[candidates] <= max(MAX_HELD_SHARE * len(self), 1)]
        if len(rows) >= MIN_PER_STRATUM * len(np.unique(self.strata)):
            turn_of_stratum = generator.permutation(self.strata.max() + 1)
            candidates = candidates[np.argsort(turn_of_stratum[self.strata[self._firsts[candidates]]], kind="stable")]
        large = self.sizes > max(LARGE_SHARE * share * len(self), 1)
        held = np.zeros(len(rows), bool)
        wanted = math.ceil(share * large.sum()) if large.sum() > 1 else 0, round(share * (~large).sum())
        for kind, count in zip((large, ~large), wanted, strict=True):
            own, count = candidates[kind[candidates]], min(count, len(rows) - 1 - held.sum())
            owed, taken = generator.random(), 0
            for step, group in enumerate([*own, *own]):  # a second round makes up for the groups that had to stay
                owed += count / len(own) * (step < len(own))
                if owed >= 1 and taken < count and not held[group]:  # noqa: SIM102
                    if all(remaining[label] > 1 for label in group_labels[group]):
                        held[group], owed, taken = True, owed - 1, taken + 1
                        remaining.subtract(group_labels[group])
        return held[self.groups]

    def can_hold_out(self, labels: Sequence[Sequence[Hashable]]) -> np.ndarray:
        """[N] bool, true unless a row's group is too large or the only one with one of its labels."""
        rows = members_of(self.groups)
        group_labels = [{label for row in own for label in labels[row]} for own in rows]
        groups_with = Counter(label for own in group_labels for label in own)
        spared = np.array([all(groups_with[label] > 1 for label in own) for own in group_labels])
        return (spared & (self.sizes <= max(MAX_HELD_SHARE * len(self), 1)))[self.groups]

    def can_be_scored(self, labels: Sequence[Sequence[Hashable]]) -> bool:
        """Whether a few rows can be left out while another group still teaches one of their labels."""
        pairs = {(label, group) for own, group in zip(labels, self.groups.tolist(), strict=True) for label in own}
        groups_with = Counter(label for label, _ in pairs)
        return sum(any(groups_with[label] > 1 for label in own) for own in labels) >= MIN_SCORED

    @cached_property
    def _firsts(self) -> np.ndarray:
        return np.unique(self.groups, return_index=True)[1]

    def _dealt(self, count: int) -> np.ndarray:
        """[N], each row's fold. The groups are sorted by class, and dealt out like cards."""
        shuffled = np.random.default_rng(0).permutation(len(self.sizes))
        numbers = np.empty(len(shuffled), int)
        numbers[shuffled[np.argsort(self.strata[self._firsts[shuffled]], kind="stable")]] = np.arange(len(shuffled))
        return (numbers % count)[self.groups]

    @cached_property
    def _later_share(self) -> np.ndarray:
        """[N], the share of the rows whose group began later than this row's, or at the same time."""
        assert self.times is not None
        began = np.full(len(self.sizes), np.inf)
        np.minimum.at(began, self.groups, self.times)
        _, moments, ties = np.unique(began[self.groups], return_inverse=True, return_counts=True)
        order = moments * len(self) + self.groups * (ties[moments] > MAX_TIE_SHARE * len(self))
        return np.searchsorted(np.sort(-order), -order, side="right") / len(self)

    def _latest(self, share: float) -> np.ndarray:
        cuts = np.unique(self._later_share)[:-1]
        return self._later_share <= (cuts[np.abs(cuts - share).argmin()] if len(cuts) else 0)

    def _periods(self, count: int) -> np.ndarray:
        """[N], 0 for the latest rows. The earliest have `count`, unless every row is to be scored."""
        covered = 1.0 if self.scores_every_row else LATE_SHARE
        ends = covered * np.arange(1, count + (not self.scores_every_row)) / count
        return np.sum([~self._latest(end) for end in ends], 0)


class _Text(NamedTuple):
    text: str
    text_b: str | None = None


def fold_numbers(texts: Sequence[str], labels: Sequence[str | list[str]]) -> np.ndarray:
    """[N], each row's fold, so that another program can be tuned on the same folds as ours."""
    names = [tuple(label) if isinstance(label, list) else label for label in labels]
    numbers = np.zeros(len(texts), int)
    for number, fold in enumerate(Splitter(near_duplicates(list(map(_Text, texts)), names), numbered(names)).folds()):
        numbers[fold.scored] = number
    return numbers
