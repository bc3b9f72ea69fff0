import random

import numpy as np
import pytest
from helpers import words
from scipy import stats

from ernie.splits import Splitter, fold_numbers, near_duplicates
from ernie.splits.near_duplicates import numbered
from ernie.tasks import Example
from ernie.tasks.classification import Classification
from ernie.tasks.intervals import score_of_tallies
from ernie.tasks.regression import Regression
from reader.dates import read_times


def examples_of(texts):
    return [Example(0, text, None, None, "") for text in texts]


@pytest.mark.parametrize("seed", range(3))
def test_small_edits_leave_a_near_duplicate_and_large_ones_do_not(seed):
    generator, texts = random.Random(seed), []
    for _ in range(30):
        own = words(generator, 100, 0, 5000).split()
        texts += [own, [*own[:40], "edit", *own[43:]], own[:40] + words(generator, 60, 0, 5000).split()]
    groups = near_duplicates(examples_of(map(" ".join, texts))).reshape(-1, 3)
    assert (groups[:, 0] == groups[:, 1]).all() and len(set(groups.ravel())) == 60


def test_near_duplicates_are_found_under_two_layers_of_boilerplate():
    generator = random.Random(0)
    disclaimer, signatures = words(generator, 400, 0, 9000), [words(generator, 90, 0, 9000) for _ in range(4)]
    bodies = [words(generator, 16, 0, 9000) for _ in range(40)]
    texts = [f"{body} {end} {signatures[n % 4]} {disclaimer}" for n, body in enumerate(bodies) for end in ("", "again")]
    assert near_duplicates(examples_of(texts)).tolist() == np.repeat(np.arange(40), 2).tolist()


def test_texts_with_passages_of_their_own_stay_together_where_the_shared_part_gives_the_label_away():
    generator = random.Random(0)
    shared = [words(generator, 100, 0, 9000) for _ in range(12)]
    texts = examples_of(f"{shared[n // 10]} {words(generator, 6, 0, 9000)}" for n in range(120))
    assert len(set(near_duplicates(texts, [n // 10 % 2 for n in range(120)]))) == 12
    assert len(set(near_duplicates(texts, [n % 2 for n in range(120)]))) == 120
    assert len(set(near_duplicates(texts, [n // 10 for n in range(120)]))) == 120  # each class has its template


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_no_split_parts_a_group_or_learns_from_the_future(seed, timed):
    generator = np.random.default_rng(seed)
    count = generator.integers(8, 300)
    groups = numbered(generator.integers(generator.integers(5, 2 * count), size=count).tolist())
    strata, times = generator.integers(generator.integers(1, 30), size=count), generator.integers(40, size=count)
    splitter = Splitter(groups, strata, times.astype(float) if timed else None)
    held, folds = splitter.holdout(0.2, seed, strata[:, None].tolist()), list(splitter.folds())
    assert not set(groups[held]) & set(groups[~held]) and not held.all()
    assert timed or set(strata[~held]) == set(strata)
    scored = np.concatenate([fold.scored for fold in folds])
    assert len(set(scored)) == len(scored) and (timed or len(scored) == count)
    began = np.array([times[groups == group].min() for group in groups])
    for train, own in folds:
        assert not set(groups[train]) & set(groups[own])
        assert not timed or began[train].max() <= times[own].min()


@pytest.mark.parametrize("count", [32, 400])
def test_a_rare_class_is_held_out_as_often_as_a_common_one(count):
    strata = np.array([0, 0, 1, 1, 1, *[2] * (count - 5)])
    splitter = Splitter.of_independent(strata)
    shares = np.mean([splitter.holdout(0.15, seed, strata[:, None].tolist()) for seed in range(400)], 0)
    assert [shares[strata == own].mean() for own in range(3)] == pytest.approx([0.15] * 3, abs=0.03)


def test_another_program_gets_folds_that_keep_copies_together():
    numbers = fold_numbers([f"text w{n // 2}" for n in range(40)], ["a", "a", "b", "b"] * 10)
    assert (numbers[::2] == numbers[1::2]).all() and np.bincount(numbers).tolist() == [8] * 5


@pytest.mark.parametrize(("right", "count"), [(95, 133), (5, 5), (0, 7)])
def test_the_interval_of_independent_documents_is_wilsons(right, count):
    tallies = np.array([(n < right, 1) for n in range(count)], float)
    found = score_of_tallies(Classification(["a", "b"], "mean"), tallies)
    expected = stats.binomtest(right, count).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.003)


def test_intervals_cover_the_truth_where_groups_fare_alike():
    generator, covered = np.random.default_rng(0), []
    for _ in range(300):
        groups = np.repeat(np.arange(25), generator.integers(1, 30, 25))
        right = (generator.random(25) < 0.7)[groups]
        found = score_of_tallies(Classification(["a", "b"], "mean"), np.stack([right, right | True], 1) * 1.0, groups)
        covered.append(found.low < 0.7 < found.high)
    assert np.mean(covered) > 0.92


def test_the_interval_of_a_correlation_is_no_narrower_than_fishers():
    true, noise = np.random.default_rng(0).normal(size=(2, 200))
    found = true + noise
    ours = score_of_tallies(Regression("mean"), np.stack([true**0, true, found, true**2, found**2, true * found], 1))
    low, high = stats.pearsonr(true, found).confidence_interval()
    assert low - 0.03 < ours.low <= low + 1e-9 and high - 1e-9 <= ours.high < high + 0.03


@pytest.mark.parametrize(
    "cells",
    [
        ["2019-12-31", "2020-01-02 08:00", "2020-01-02T09:00:00+00:00", "2020/02/01"],
        ["31/12/2019", "2/1/2020", "03/01/2020", "01.02.2020"],
        ["12/31/19", "1/2/20", "1/3/20 10:00", "2/1/20"],
        ["Tue, 31 Dec 2019 10:00:00 -0500", "2 January 2020", "Jan 3, 2020", "2020年2月1日"],
        [1999, "2000", 2000.5, 10_000],
    ],
)
def test_times_sort_however_they_are_written(cells):
    times = list(read_times(dict(zip("abcd", cells, strict=True)), "sent", None).values())
    assert times == sorted(set(times))
