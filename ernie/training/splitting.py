"""Where each stage's examples come from: its file, or a share of the training file."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import compress, islice

import numpy as np

from ernie.options import TrainOptions
from ernie.runtime.logs import silenced
from ernie.splits.near_duplicates import numbered
from ernie.splits.released import choose_dev, hold_out
from ernie.splits.rows import SplitColumns, describe_holdout, duplicates_among, splitter_for
from ernie.tasks import Example, Task
from reader.corpus import text_hash
from reader.records import ReadOptions
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Source = Callable[[], Iterator[Example]]

# A run keeps the rule that it began with. Rules 1 and 2 are in `ernie.splits.released`.
SPLIT_RULE = 3


def example_sources(
    task: type[Task], options: TrainOptions, read_options: ReadOptions, rule: int = SPLIT_RULE
) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for stage in ("train", "dev", "test"):
        if path := getattr(options, f"{stage}_set"):
            limit = options.max_train_examples if stage == "train" else options.max_eval_examples
            read = partial(task.read, path, read_options, None if stage == "test" else True, limit)
            sources[stage] = _warning_once(read)
    if options.train_set and (options.group_column or options.time_column or options.date_order):
        plain = sources["train"]
        columns = SplitColumns.read(options.train_set, options, read_options, [example.place for example in plain()])
        sources["train"] = lambda: map(columns.attach, plain())
    if not options.dev_fraction:
        return sources

    whole, most = sources["train"], options.max_eval_examples
    rows, hashes = [], []
    for example in whole():
        rows.append(example._replace(text="", text_b=None))  # a large file is never held whole
        hashes.append(text_hash(example))
    if len(set(hashes)) == 1:
        raise InputError(
            f"--dev_fraction: {options.train_set} holds only one document. Give --dev_set, or split it (in a CoNLL "
            "file, a -DOCSTART- marker makes one document of all that follows)."
        )
    if rule > 2:
        held_out = set(compress(hashes, _holdout(task, rows, whole, hashes, options.dev_fraction, options.random_seed)))
    else:
        texts = {key: (task.stratum(row), task.labels_in(row)) for key, row in zip(hashes, rows, strict=True)}
        held_out = (hold_out if rule > 1 else choose_dev)(texts, options.dev_fraction, options.random_seed)
    if not held_out:
        raise InputError(f"--dev_fraction {options.dev_fraction} of so few rows is none. Raise it, or add rows.")
    if most and most < len(held_out):
        log.info("--max_eval_examples: %d of the %d held-out texts are scored.", most, len(held_out))
    scored = set(sorted(held_out)[:most]) if rule > 1 else held_out  # hashes sort at random, however the file does
    return sources | {
        "train": lambda: (example for example in whole() if text_hash(example) not in held_out),
        "dev": lambda: islice((example for example in whole() if text_hash(example) in scored), most),
    }


def _holdout(
    task: type[Task], rows: list[Example], read: Source, hashes: list[bytes], share: float, seed: int
) -> np.ndarray:
    """[rows] bool. `read` gives the same rows with their texts."""
    splitter, labels = (
        splitter_for(task, rows, duplicates_among(task, rows, _Reread(read))),
        list(map(task.labels_in, rows)),
    )
    held = splitter.holdout(share, seed, labels)
    if not held.any() and len(splitter.sizes) < len(set(hashes)) and rows[0].group is None:
        log.warning(
            "--dev_fraction: the rows are near-duplicates of only %d documents, so some stand on both sides of the "
            "split, which flatters the dev score. Give different documents with --dev_set.", len(splitter.sizes),
        )  # fmt: skip
        splitter = splitter_for(task, rows, numbered(hashes))
        held = splitter.holdout(share, seed, labels)
    elif len(splitter.sizes) < len(rows):
        log.info(
            "--dev_fraction: the %s rows are %s independent documents.", f"{len(rows):,}", f"{len(splitter.sizes):,}"
        )
    for note in describe_holdout(splitter, labels, held)[1]:
        log.warning("%s", note)
    return held


@dataclass(frozen=True)
class _Reread:
    read: Source

    def __iter__(self) -> Iterator[Example]:
        return self.read()


def _warning_once(read: Source) -> Source:
    """A file may be read several times. After one whole reading, its notes have been shown."""
    shown = False

    def source() -> Iterator[Example]:
        nonlocal shown
        with ExitStack() as stack:
            for package in ("reader", "ernie.tasks") if shown else ():
                stack.enter_context(silenced(package))
            yield from read()
        shown = True

    return source


def strata_of(examples: Iterable[Example], task: Task) -> np.ndarray | None:
    """Each example's stratum, numbered from 0. None if all are in one."""
    strata = numbered(map(task.stratum, examples))
    return strata if strata.any() else None
