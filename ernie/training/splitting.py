"""Where each stage's examples come from: its file, or a share of the training file."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import numpy as np

from ernie.logs import silenced
from ernie.options import TrainOptions
from ernie.tasks import Example, Task
from ernie.training.datasets import text_hash
from reader.records import ReadOptions
from tokenization.errors import InputError

Source = Callable[[], Iterator[Example]]


def example_sources(task: type[Task], options: TrainOptions, read_options: ReadOptions) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for stage in ("train", "dev", "test"):
        if path := getattr(options, f"{stage}_set"):
            limit = options.max_train_examples if stage == "train" else options.max_eval_examples
            sources[stage] = partial(task.read, path, read_options, None if stage == "test" else True, limit)
    if not options.dev_fraction:
        return sources

    whole = sources["train"]
    held_out = choose_dev(whole(), task.stratum, options.dev_fraction, options.random_seed)

    def part(dev: bool) -> Iterator[Example]:
        with silenced("reader"):  # its notes on this file have been shown
            yield from (example for example in whole() if (text_hash(example) in held_out) == dev)

    return sources | {"train": partial(part, False), "dev": lambda: islice(part(True), options.max_eval_examples)}


def strata_of(examples: Iterable[Example], task: Task) -> np.ndarray | None:
    """Each example's stratum, numbered from 0. None if all are in one."""
    numbers: dict[str, int] = {}
    strata = np.array([numbers.setdefault(task.stratum(example), len(numbers)) for example in examples])
    return strata if len(numbers) > 1 else None


def choose_dev(
    examples: Iterable[Example], stratum: Callable[[Example], str], fraction: float, seed: int
) -> set[bytes]:
    """That share of each stratum's texts. Copies of a text stay together, and every stratum keeps one to train on."""
    strata: dict[str, list[bytes]] = defaultdict(list)
    for text, name in {text_hash(example): stratum(example) for example in examples}.items():
        strata[name].append(text)
    generator, chosen = np.random.default_rng(seed), set()
    for texts in strata.values():
        count = min(round(fraction * len(texts)), len(texts) - 1)
        chosen |= {texts[index] for index in generator.permutation(len(texts))[:count]}
    if not chosen:
        raise InputError(f"--dev_fraction {fraction} of so few rows is none. Raise it, or add rows.")
    return chosen
