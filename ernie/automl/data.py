"""The documents of a search: those that choose the model, and those that only score it."""

import hashlib
import json
import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ernie.linear.baseline import MOST_LABELS, most_documents, sample_within, thresholded
from ernie.linear.folds import ENOUGH_HELD_OUT, covered
from ernie.linear.stacking import stack
from ernie.options import TrainOptions
from ernie.runtime.logs import silenced
from ernie.tasks import TASKS, Example, task_named
from ernie.tasks.classification import Classification
from ernie.tasks.multi_label import MultiLabel
from ernie.tasks.regression import Regression
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import text_hash, warn_of_one_class
from ernie.training.splitting import example_sources, hold_out
from reader.label_cells import SeveralLabels, look_like_numbers
from reader.records import ReadOptions
from tokenization.errors import InputError

log = logging.getLogger(__name__)

HELD_BACK_SHARE, MOST_HELD_BACK = 0.15, 1000
LEAST_DOCUMENTS = 4
WORDS_PER_SECOND = 25_000  # of the time limit: the word models then take about a third of it
LEAST_WORDS, MOST_WORDS = 300_000, 30_000_000  # the second bounds memory
LEAST_COST = 60  # in words: a short document costs the solvers as much


@dataclass(frozen=True)
class Data:
    task: WholeTextTask
    examples: list[Example]  # the known ones, and then those held back
    known: int
    given: dict[str, list[Example]] = field(default_factory=dict)  # the user's "dev" and "test"
    notes: list[str] = field(default_factory=list)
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


def read_training_file(options: TrainOptions) -> tuple[type[WholeTextTask], list[Example]]:
    """Without --task, the labels tell it."""
    if not options.train_set:
        raise InputError("No file was chosen. Give --train_set.")

    def read(task: type[WholeTextTask], read_options: ReadOptions = options.read_options) -> list[Example]:
        return list(task.read(str(options.train_set), read_options, True, options.max_train_examples))

    if options.task:
        if not issubclass(task := task_named(options.task), WholeTextTask):
            names = ", ".join(name for name, one in TASKS.items() if issubclass(one, WholeTextTask))
            raise InputError(f"--task {options.task}: this command is for {names}. Use `ernie train`.")
        return task, read(task)
    try:
        examples = read(Classification)
    except InputError as error:
        if not (isinstance(error, SeveralLabels) or _has_several_labels(options)):
            raise
        log.info("Rows have several labels, so the task is multi_label.")
        return MultiLabel, read(MultiLabel)
    if not look_like_numbers({example.label for example in examples}):
        return Classification, examples
    log.info("The labels are many different numbers, so the task is regression.")
    with silenced("reader"):
        return Regression, read(Regression)


def _has_several_labels(options: TrainOptions) -> bool:
    """In some row, past those without any."""
    lenient = replace(options.read_options, on_bad_row=lambda *_: None)
    try:
        with silenced("reader"):
            deque(Classification.read(str(options.train_set), lenient, True, options.max_train_examples), 0)
    except InputError as error:
        return isinstance(error, SeveralLabels)
    return False


def arrange(
    task_class: type[WholeTextTask], examples: Sequence[Example], options: TrainOptions, time_limit: float, share: float
) -> Data:
    """`share` of the documents are held back."""
    task, notes = task_class.posed_by(examples, options), []
    if len(task.label_names) > MOST_LABELS:
        raise InputError(
            f"There are {len(task.label_names):,} labels, and this command takes at most {MOST_LABELS:,}. Check "
            "--label_column, or use `ernie train`."
        )
    for example in examples:
        task.check(example)
    distinct = list({copy_key(example): example for example in reversed(examples)}.values())[::-1]
    if copies := len(examples) - len(distinct):  # one would give the other's held-out score away
        log.info("%s rows repeat another's text and label, and count once.", f"{copies:,}")
    if len(distinct) < LEAST_DOCUMENTS or all(one.label == distinct[0].label for one in distinct):
        raise InputError(
            f"{examples[0].place}: it takes {LEAST_DOCUMENTS} different documents and two different labels to learn "
            "from. Add some, or check --label_column."
        )

    costs = np.array([max(rough_words(example), LEAST_COST) for example in distinct])
    budget = min(max(time_limit * WORDS_PER_SECOND, LEAST_WORDS, 20 * np.median(costs)), MOST_WORDS)
    kept = sample_within(costs, budget, most_documents(task))
    if len(kept) < LEAST_DOCUMENTS:
        raise InputError(f"The documents are too long: this command holds {MOST_WORDS:,} words. Use `ernie train`.")
    if len(kept) < len(distinct):
        fits = costs.sum() <= MOST_WORDS and len(distinct) <= most_documents(task)
        remedy = f"--time_limit {costs.sum() // WORDS_PER_SECOND + 1}" if fits else "`ernie train`"
        notes.append(f"It learnt from a random {len(kept):,} of {len(distinct):,} documents; {remedy} uses all.")
        distinct = [distinct[index] for index in kept]

    hashes = list(map(text_hash, distinct))
    texts = {key: (task.stratum(one), task.labels_in(one)) for key, one in zip(hashes, distinct, strict=True)}
    held = hold_out(texts, share, options.random_seed) if share else set()
    known, back = (
        [one for key, one in zip(hashes, distinct, strict=True) if (key in held) == side] for side in (False, True)
    )
    if len(known) < LEAST_DOCUMENTS:
        known, back = distinct, []
    return Data(task, known + back, len(known), notes=notes)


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
