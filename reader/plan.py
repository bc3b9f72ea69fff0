"""Which documents make up each step, and who takes which: pure functions of lengths, classes, seed and epoch."""

import heapq
from bisect import bisect_right
from itertools import accumulate

import numpy as np


def epoch_steps(
    lengths: np.ndarray,
    batch_size: int,
    seed: int | None,
    epoch: int,
    in_tokens: bool = False,
    strata: np.ndarray | None = None,
    cyclic: bool = False,
) -> list[np.ndarray]:
    """Every document once, in steps of `batch_size` documents or tokens. Without a seed, in file order."""
    count = len(lengths)
    order = np.arange(count)
    if seed is not None:
        order = _shuffled(count, strata, np.random.default_rng([seed, epoch]), cyclic)
    if not in_tokens:
        return [order[start : start + batch_size] for start in range(0, count, batch_size)]
    totals = np.concatenate([[0], np.cumsum(lengths[order])])
    steps, start = [], 0
    while start < count:
        fitting = int(np.searchsorted(totals, totals[start] + batch_size, side="right")) - 1
        stop = max(fitting, start + 1)  # a document over the budget is a step of its own
        steps.append(order[start:stop])
        start = stop
    return steps


def _shuffled(count: int, strata: np.ndarray | None, generator: np.random.Generator, cyclic: bool) -> np.ndarray:
    """A random order. With `strata`, each document's class from 0, every class is spread evenly along it.

    A small step with too many of one class pulls all answers that way, and that noise drowns what the texts say.
    Each document falls anywhere in its own stretch of the order. `cyclic` is for runs that began with one offset for
    a whole class, under which classes of equal size always come round in the same sequence.
    """
    if strata is None:
        return generator.permutation(count)
    order, ranks = _by_class(strata, generator)
    sizes, own = np.bincount(strata), strata[order]
    offsets = generator.random(len(sizes))[own] if cyclic else generator.random(count)
    places = (ranks + offsets) / sizes[own]  # from 0 to 1
    return order[np.argsort(places, kind="stable")]


def round_robin(strata: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A random order in which the classes take turns, for as long as each has documents left."""
    order, ranks = _by_class(strata, generator)
    return order[np.argsort(ranks + generator.random(len(order)), kind="stable")]


def _by_class(strata: np.ndarray, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The documents class by class, shuffled within each, and each one's place in its class."""
    order = generator.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    sizes = np.bincount(strata)
    return order, np.arange(len(order)) - (np.cumsum(sizes) - sizes)[strata[order]]


def balance(costs: np.ndarray | list[int], parts: int) -> list[list[int]]:
    """Deal out the indices of `costs`, dearest first, each to the part that has least so far."""
    shares: list[list[int]] = [[] for _ in range(parts)]
    loads = [(0, part) for part in range(parts)]
    for index in np.argsort(np.negative(costs), kind="stable").tolist():
        load, part = loads[0]
        shares[part].append(index)
        heapq.heapreplace(loads, (load + max(int(costs[index]), 1), part))
    return shares


class Plan:
    """All the steps of a run. Any step can be looked up, so resuming needs only its number."""

    def __init__(
        self,
        lengths: np.ndarray,
        batch_size: int,
        epochs: int,
        seed: int,
        in_tokens: bool,
        strata: np.ndarray | None = None,
        cyclic: bool = False,
    ) -> None:
        self.stratified = strata is not None
        self._steps_of = lambda epoch: epoch_steps(lengths, batch_size, seed, epoch, in_tokens, strata, cyclic)
        self._epoch_ends = list(accumulate(len(self._steps_of(epoch)) for epoch in range(epochs)))
        self._current: tuple[int, list[np.ndarray]] = (-1, [])

    def __len__(self) -> int:
        return self._epoch_ends[-1]

    def epoch(self, step: int) -> int:
        """The epoch of a step, both counted from 0."""
        return bisect_right(self._epoch_ends, step)

    def ends_epoch(self, step: int) -> bool:
        return step + 1 == self._epoch_ends[self.epoch(step)]

    def documents(self, step: int) -> np.ndarray:
        epoch = self.epoch(step)
        if self._current[0] != epoch:
            self._current = (epoch, self._steps_of(epoch))
        return self._current[1][step - self._epoch_ends[epoch]]
