"""Continues a run of `ernie auto` that began in format 2, with the split that its stored stages belong to.

That format dropped copies, and its members went on to learn from the holdout. So they cannot answer the holdout now,
and the scores that they gave it beforehand stand in.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ernie.automl.data import MIN_DOCUMENTS, Data, pose_task
from ernie.automl.problem import Problem
from ernie.automl.sampling import costs_and_budget, label_turns
from ernie.automl.stages import ARRAYS
from ernie.inference.members import Batch
from ernie.linear.baseline import most_documents, sample_within
from ernie.linear.folds import Supervision
from ernie.options import TrainOptions
from ernie.splits.minhash import clusters, signatures
from ernie.splits.released import hold_out
from ernie.tasks import Example
from ernie.tasks.intervals import TalliedTask
from ernie.tasks.whole_text import WholeTextTask
from ernie.weights import read_tensors
from reader.corpus import text_hash

HOLDOUT_SHARE, MAX_HOLDOUT, LARGEST_FAMILY = 0.15, 1000, 20
STAGES = ("words", "passages", "frozen", "tuned")
NOTE = (
    "An earlier version began this run. Its split is kept, and the holdout is scored by its members as they were "
    "before they learnt from it. Give --overwrite true for a score of the stored model itself."
)


def arrange(
    task_class: type[TalliedTask],
    examples: Sequence[Example],
    options: TrainOptions,
    time_limit: float,
    share: float | None,
) -> Data:
    task = pose_task(task_class, examples, options)
    assert isinstance(task, WholeTextTask)
    distinct = [examples[index] for index in _majority_copies(examples)]
    costs, budget = costs_and_budget(task, distinct, time_limit)
    turns = label_turns(task, distinct, budget / costs.mean())
    kept = [distinct[index] for index in sample_within(costs, budget, most_documents(task), turns)]
    by_family: dict[tuple[int, str], Example] = {}
    for example, family in zip(kept, _families(kept), strict=True):
        by_family.setdefault((family, str(example.label)), example)
    rows = [(text_hash(kept[family]), example) for (family, _), example in by_family.items()]
    if len(rows) < MIN_DOCUMENTS:
        rows = [(text_hash(example), example) for example in kept]

    share = min(HOLDOUT_SHARE, MAX_HOLDOUT / len(examples)) if share is None else share
    texts = {key: (task.stratum(example), task.labels_in(example)) for key, example in rows}
    held = hold_out(texts, share, options.random_seed) if share else set()
    held = held if sum(key not in held for key, _ in rows) >= MIN_DOCUMENTS else set()
    train, holdout = ([example for key, example in rows if (key in held) == side] for side in (False, True))
    own = np.arange(len(train))
    supervision = Supervision.of_independent(task.targets(train))
    problem = Problem(
        task=task,
        texts=Batch(train),
        rows=train,
        options=options,
        supervision=supervision,
        duplicates=own,
        text_of_row=own,
    )
    return Data(problem, np.zeros(0, int), holdout, notes=[NOTE] if holdout else [])


def stored_holdout_scores(stages: Path) -> dict[str, np.ndarray]:
    """By member [holdout, K], of the stages that format 2 finished."""
    arrays = (item for path in stages.glob(f"*/{ARRAYS}") for item in read_tensors(path).items())
    return {name.removesuffix(".unseen"): scores for name, scores in arrays if name.endswith(".unseen")}


def _majority_copies(examples: Sequence[Example]) -> list[int]:
    """The first copy of each text under each label, unless another label has at least twice as many."""
    copies: dict[bytes, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, example in enumerate(examples):
        copies[text_hash(example)][json.dumps(example.label)].append(index)
    return sorted(
        own[0] for labels in copies.values() for own in labels.values() if 2 * len(own) > max(map(len, labels.values()))
    )


def _families(examples: Sequence[Example]) -> list[int]:
    """For each, the first of its near-duplicates. Pairs and large families stayed apart."""
    if examples[0].text_b is not None:
        return list(range(len(examples)))
    _, firsts, groups, sizes = np.unique(clusters(signatures(examples)), True, True, True)
    return np.where(sizes[groups] <= LARGEST_FAMILY, firsts[groups], np.arange(len(examples))).tolist()
