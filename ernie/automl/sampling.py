"""The part of a large file that the word models can learn from within the time limit."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ernie.automl.budget import rough_words
from ernie.linear.baseline import most_documents, sample_within
from ernie.tasks import Example, Task
from reader.tables.table import listing
from tokenization.errors import InputError

WORDS_PER_SECOND = 25_000  # of the time limit: the word models then take about a third of it
MIN_WORDS, MAX_WORDS = 300_000, 30_000_000  # the second bounds memory
MIN_COST = 60  # in words: a short document costs the solvers as much, and each label half a word more
MIN_PER_LABEL = 20  # documents, where they take no more than half of the sample
PER_TOKEN_COST = 4  # where every word is scored, a word takes so many times as long
MIN_SAMPLE = 4


class Sample(NamedTuple):
    kept: np.ndarray  # indices, in order
    unbiased: np.ndarray  # those of them that were drawn without a look at their labels, and so can be a holdout
    notes: list[str]


def affordable(task: Task, examples: Sequence[Example], time_limit: float, unbiased_share: float) -> Sample:
    """All the examples, or a random sample in which rare labels come first. That share of it ignores the labels."""
    costs, budget = costs_and_budget(task, examples, time_limit)
    if costs.sum() <= budget and len(examples) <= most_documents(task):
        return Sample(np.arange(len(examples)), np.arange(len(examples)), [])
    turns = label_turns(task, examples, budget / costs.mean())
    unbiased = np.random.default_rng(2).permutation(len(examples))[: round(unbiased_share * budget / costs.mean())]
    turns[unbiased] = np.minimum(turns[unbiased], 0.5)  # after each label's first document
    budget = min(max(budget, costs[turns < 1].sum()), MAX_WORDS)
    kept = sample_within(costs, budget, most_documents(task), turns)
    if len(kept) < MIN_SAMPLE:
        raise InputError(f"The documents are too long: this command holds {MAX_WORDS:,} words. Use `ernie train`.")
    fits = costs.sum() <= MAX_WORDS and len(examples) <= most_documents(task)
    remedy = f"--time_limit {costs.sum() // WORDS_PER_SECOND + 1}" if fits else "`ernie train`"
    notes = [f"It learnt from a random {len(kept):,} of {len(examples):,} documents; {remedy} uses all."]
    learnt = {label for index in kept for label in task.labels_in(examples[index])}
    if lost := sorted({label for one in examples for label in task.labels_in(one)} - learnt - {""}):
        notes.append(f"The sample has no room for the label(s) {listing(lost)}, which the model cannot learn.")
    return Sample(kept, unbiased, notes if len(kept) < len(examples) else [])


def costs_and_budget(task: Task, examples: Sequence[Example], time_limit: float) -> tuple[np.ndarray, float]:
    """Each document's cost and what all may cost, in words."""
    costs = np.array([max(rough_words(one), MIN_COST) for one in examples]) + len(task.label_names) // 2
    costs *= PER_TOKEN_COST if task.per_token else 1
    return costs, min(max(time_limit * WORDS_PER_SECOND, MIN_WORDS, 20 * np.median(costs)), MAX_WORDS)


def label_turns(task: Task, examples: Sequence[Example], size: float) -> np.ndarray:
    """[N], for a sample of that size: 0 for a label's first document, 1 for its second, and so on up to a few."""
    each, seen = min(MIN_PER_LABEL, 1 + size / max(2 * len(task.label_names), 1)), Counter[str]()
    turns = np.full(len(examples), float(each))
    for index in np.random.default_rng(1).permutation(len(examples)):
        labels = task.labels_in(examples[index])
        turns[index] = min([each, *(seen[label] for label in labels)])
        seen.update(labels)
    return turns
