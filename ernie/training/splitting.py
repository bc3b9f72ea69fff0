"""Where each stage's examples come from: its file, or a share of the training file."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import islice

import numpy as np

from ernie.options import TrainOptions
from ernie.runtime.logs import silenced
from ernie.tasks import Example, Task
from ernie.training.datasets import text_hash
from reader.records import ReadOptions
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Source = Callable[[], Iterator[Example]]
Texts = dict[bytes, tuple[str, list[str]]]  # by its hash, each distinct text's stratum and labels

# A run keeps the rule that it began with. Rule 1 does not top up, and --max_eval_examples takes its first rows.
SPLIT_RULE = 2


def example_sources(
    task: type[Task], options: TrainOptions, read_options: ReadOptions, rule: int = SPLIT_RULE
) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for stage in ("train", "dev", "test"):
        if path := getattr(options, f"{stage}_set"):
            limit = options.max_train_examples if stage == "train" else options.max_eval_examples
            read = partial(task.read, path, read_options, None if stage == "test" else True, limit)
            sources[stage] = _warning_once(read)
    if not options.dev_fraction:
        return sources

    whole, most = sources["train"], options.max_eval_examples
    texts = {text_hash(example): (task.stratum(example), task.labels_in(example)) for example in whole()}
    if len(texts) == 1:
        raise InputError(
            f"--dev_fraction: {options.train_set} holds only one document. Give --dev_set, or split it (in a CoNLL "
            "file, a -DOCSTART- marker makes one document of all that follows)."
        )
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
    numbers: dict[str, int] = {}
    strata = np.array([numbers.setdefault(task.stratum(example), len(numbers)) for example in examples])
    return strata if len(numbers) > 1 else None


def hold_out(texts: Texts, fraction: float, seed: int) -> set[bytes]:
    chosen = choose_dev(texts, fraction, seed)
    return chosen | _top_up(texts, chosen, fraction)


def choose_dev(texts: Texts, fraction: float, seed: int) -> set[bytes]:
    """That share of each stratum's texts. Copies of a text stay together, and every stratum keeps one to train on."""
    strata: dict[str, list[bytes]] = defaultdict(list)
    for text, (name, _) in texts.items():
        strata[name].append(text)
    generator, chosen = np.random.default_rng(seed), set()
    for own in strata.values():
        count = min(round(fraction * len(own)), len(own) - 1)
        chosen |= {own[index] for index in generator.permutation(len(own))[:count]}
    return chosen


def _top_up(texts: Texts, held_out: set[bytes], fraction: float) -> set[bytes]:
    """What rounding left out of the share: much of it, where strata are small. Every label keeps a text to train on."""
    owed: dict[str, float] = defaultdict(float)
    for text, (stratum, _) in texts.items():
        owed[stratum] += fraction - (text in held_out)
    kept = sorted(texts.keys() - held_out, key=lambda text: (-round(owed[texts[text][0]], 6), text))
    left = Counter(label for text in kept for label in texts[text][1])
    missing, more = round(fraction * len(texts)) - len(held_out), set[bytes]()
    for text in kept:
        stratum, labels = texts[text]
        if len(more) < min(missing, len(kept) - 1) and owed[stratum] > 0 and all(left[label] > 1 for label in labels):
            more.add(text)
            owed[stratum] -= 1
            left.subtract(labels)
    return more
