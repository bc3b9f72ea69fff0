"""The documents of a search: those that choose the model, and those that only score it."""

import hashlib
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ernie.automl.training_file import read_training_file
from ernie.linear.baseline import MOST_LABELS, most_documents, sample_within, thresholded
from ernie.linear.folds import ENOUGH_HELD_OUT, covered
from ernie.linear.near_copies import near_copies, signatures
from ernie.linear.stacking import stack
from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import text_hash, warn_of_one_class
from ernie.training.splitting import example_sources, hold_out
from tokenization.errors import InputError

log = logging.getLogger(__name__)

HELD_BACK_SHARE, MOST_HELD_BACK = 0.15, 1000
LEAST_DOCUMENTS, LEAST_PER_LABEL = 4, 20
LARGEST_FAMILY = 20
WORDS_PER_SECOND = 25_000  # of the time limit: the word models then take about a third of it
LEAST_WORDS, MOST_WORDS = 300_000, 30_000_000  # the second bounds memory
LEAST_COST = 60  # in words: a short document costs the solvers as much, and each label half a word more


@dataclass(frozen=True)
class Data:
    task: WholeTextTask
    examples: list[Example]  # the known ones, and then those held back
    known: int
    given: dict[str, list[Example]] = field(default_factory=dict)  # the user's "dev" and "test"
    notes: list[str] = field(default_factory=list)
    row_of: np.ndarray | None = None  # for each of the file's examples, the row that stands for it; -1 if none does
    enough: float = ENOUGH_HELD_OUT  # documents with held-out scores

    @cached_property
    def targets(self) -> np.ndarray:
        return self.task.targets(self.examples)

    @property
    def rows(self) -> np.ndarray:
        """Those that choose."""
        return np.arange(self.known)

    @property
    def held_back(self) -> np.ndarray:
        return np.arange(self.known, len(self.examples))

    @property
    def all_rows(self) -> np.ndarray:
        return np.arange(len(self.examples))

    def held_out_score(self, scores: np.ndarray) -> tuple[float, int]:
        """The main metric of scores [known, K], and how many documents have any."""
        rows, targets = np.flatnonzero(covered(scores)), self.targets[self.rows]
        scores = stack(self.task, targets, {"own": scores}).scores({"own": scores})  # for the sake of thresholds
        task = thresholded(self.task, scores, targets)
        tallies = [task.tally(self.examples[row], task.prediction(scores[row])) for row in rows]
        return float(task.main_score(np.sum(tallies, 0))), len(rows)


def read_data(options: TrainOptions, time_limit: float) -> Data:
    task_class, examples = read_training_file(options)
    files = replace(options, train_set=None, dev_fraction=None)
    given = {stage: list(read()) for stage, read in example_sources(task_class, files, options.read_options).items()}
    scored = any(own[0].label is not None for own in given.values())
    share = 0 if scored or options.do_val is False else min(HELD_BACK_SHARE, MOST_HELD_BACK / len(examples))
    data = arrange(task_class, examples, options, time_limit, options.dev_fraction or share)
    known = set(map(text_hash, examples))
    for stage, own in given.items():
        data.task.check_scored(f"{stage} set", own)
        warn_of_one_class(f"{stage} set", own)
        if shared := sum(text_hash(example) in known for example in own):
            log.warning(
                "%d of the %d %s documents are in the training set too, which flatters their score.",
                shared,
                len(own),
                stage,
            )
    return replace(data, given=given)


def arrange(
    task_class: type[WholeTextTask], examples: Sequence[Example], options: TrainOptions, time_limit: float, share: float
) -> Data:
    """`share` of the documents are held back."""
    task = task_class.posed_by(examples, replace(options, dev_fraction=HELD_BACK_SHARE))  # thresholds are always tuned
    if len(task.label_names) > MOST_LABELS:
        raise InputError(
            f"There are {len(task.label_names):,} labels, and this command takes at most {MOST_LABELS:,}. Check "
            "--label_column, or use `ernie train`."
        )
    for example in examples:
        task.check(example)
    notes: list[str] = []
    stands_for = _majority_copies(examples)
    distinct = np.unique(stands_for)
    if len(distinct) < LEAST_DOCUMENTS or all(one.label == examples[0].label for one in examples):
        raise InputError(
            f"{examples[0].place}: it takes {LEAST_DOCUMENTS} different documents and two different labels to learn "
            "from. Add some, or check --label_column."
        )
    kept = distinct[_affordable(task, [examples[index] for index in distinct], time_limit, notes)]
    groups, firsts = _families([examples[index] for index in kept]), dict[tuple[int, str], int]()
    same = np.full(len(examples), -1)
    same[kept] = [
        firsts.setdefault((group, str(examples[at].label)), at) for at, group in zip(kept, groups, strict=True)
    ]
    if len(firsts) < LEAST_DOCUMENTS:
        same[kept], groups = kept, list(range(len(kept)))
    if copies := len(examples) - len(distinct) + int((same[kept] != kept).sum()):
        log.info(
            "%s rows are copies or near-copies of others, and count once, under the commoner label.", f"{copies:,}"
        )

    keys = {at: text_hash(examples[kept[group]]) for at, group in zip(kept, groups, strict=True) if same[at] == at}
    texts = {key: (task.stratum(examples[at]), task.labels_in(examples[at])) for at, key in keys.items()}
    held = hold_out(texts, share, options.random_seed) if share else set()
    if sum(key not in held for key in keys.values()) < LEAST_DOCUMENTS:
        held = set()
    order = sorted(keys, key=lambda at: keys[at] in held)
    rows = np.full(len(examples) + 1, -1)
    rows[order] = np.arange(len(order))
    known = sum(key not in held for key in keys.values())
    return Data(task, [examples[at] for at in order], known, notes=notes, row_of=rows[same[stands_for]])


def _majority_copies(examples: Sequence[Example]) -> np.ndarray:
    """[N], the copy that stands for each. A label that at most half as many copies have is outvoted."""
    copies: dict[bytes, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (text, label) in enumerate(map(copy_key, examples)):
        copies[text][label].append(index)
    stands_for = np.arange(len(examples))
    for by_label in copies.values():
        commonest = max(by_label.values(), key=len)
        for own in by_label.values():
            stands_for[own] = own[0] if 2 * len(own) > len(commonest) else commonest[0]
    return stands_for


def _families(examples: Sequence[Example]) -> list[int]:
    """For each, the first of its near-copies, which would give its held-out score away.

    A large family is a template that new documents share too, and pairs often share a text: those stay apart.
    """
    if examples[0].text_b is not None:
        return list(range(len(examples)))
    _, firsts, groups, sizes = np.unique(
        near_copies(signatures(examples)), return_index=True, return_inverse=True, return_counts=True
    )
    return np.where(sizes[groups] <= LARGEST_FAMILY, firsts[groups], np.arange(len(examples))).tolist()


def _affordable(task: WholeTextTask, examples: Sequence[Example], time_limit: float, notes: list[str]) -> np.ndarray:
    """The indices of all of them, or of a random sample that has a few of every label."""
    costs = np.array([max(rough_words(one), LEAST_COST) for one in examples]) + len(task.label_names) // 2
    budget = min(max(time_limit * WORDS_PER_SECOND, LEAST_WORDS, 20 * np.median(costs)), MOST_WORDS)
    each, seen = min(LEAST_PER_LABEL, 1 + budget / costs.mean() / max(2 * len(task.label_names), 1)), Counter[str]()
    turns = np.full(len(examples), each)
    for index in np.random.default_rng(1).permutation(len(examples)):
        labels = task.labels_in(examples[index])
        turns[index] = min([each, *(seen[label] for label in labels)])
        seen.update(labels)
    kept = sample_within(costs, budget, most_documents(task), turns)
    if len(kept) < LEAST_DOCUMENTS:
        raise InputError(f"The documents are too long: this command holds {MOST_WORDS:,} words. Use `ernie train`.")
    if len(kept) < len(examples):
        fits = costs.sum() <= MOST_WORDS and len(examples) <= most_documents(task)
        remedy = f"--time_limit {costs.sum() // WORDS_PER_SECOND + 1}" if fits else "`ernie train`"
        notes.append(f"It learnt from a random {len(kept):,} of {len(examples):,} documents; {remedy} uses all.")
    return kept


def copy_key(example: Example) -> tuple[bytes, str]:
    return text_hash(example), json.dumps(example.label)


def rough_words(example: Example) -> int:
    """A word of English takes about five bytes, and a Chinese character three."""
    return sum(len(text.encode(errors="replace")) for text in (example.text, example.text_b or "")) // 5


def fingerprint(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for text, label in map(copy_key, examples):
        digest.update(text + label.encode())
    return f"{len(examples)} documents ({digest.hexdigest()[:16]})"
