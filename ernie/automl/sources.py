"""Reads all that `auto` learns from: the training file, the classes' names and the unlabelled documents."""

import heapq
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ernie.automl.budget import rough_words
from ernie.automl.guidance import NO_GUIDANCE, Guidance
from ernie.automl.options import NO_CLASS, SearchOptions
from ernie.automl.sampling import MIN_WORDS, WORDS_PER_SECOND
from ernie.automl.self_training import most_documents
from ernie.automl.training_file import read_training_file
from ernie.splits.rows import with_split_columns
from ernie.tasks import Example, task_named
from ernie.tasks.classification import Classification
from ernie.tasks.intervals import TalliedTask
from ernie.tasks.labelling import LabellingTask
from reader.corpus import text_hash
from reader.label_names import read_label_names
from reader.labels import spelling
from reader.tables.table import listing
from tokenization.errors import InputError

log = logging.getLogger(__name__)

POOL_SHARE = 0.25  # of the words that the time limit allows a training file
CLASSIFIER_FLAGS = ("label_names", "unlabelled_set", "out_of_scope_rate", "out_of_scope_label")


class Sources(NamedTuple):
    task: type[TalliedTask]
    examples: list[Example]
    guidance: Guidance


def read_sources(options: SearchOptions, time_limit: float) -> Sources:
    names = read_label_names(options.label_names) if options.label_names else {}
    task, examples = _read_labelled(options)
    if not issubclass(task, LabellingTask):
        _name_idle(options, CLASSIFIER_FLAGS, f"for {task.name}")
        return Sources(task, examples, NO_GUIDANCE)
    if examples and examples[0].text_b is not None:
        _name_idle(options, CLASSIFIER_FLAGS[:2], "for pairs of texts")
        return Sources(task, examples, NO_GUIDANCE)
    examples = _spelt_as_named(examples, names, options) if names else examples
    unlabelled: Iterable[Example] = ()
    if options.unlabelled_set:
        read_options = replace(options, feature_columns=None, label_column=None).read_options
        unlabelled = task.read(options.unlabelled_set, read_options, False)
    return Sources(task, examples, guidance_of(names, unlabelled, examples, time_limit))


def _read_labelled(options: SearchOptions) -> tuple[type[TalliedTask], list[Example]]:
    if options.train_set:
        task, examples = read_training_file(options)
        return task, with_split_columns(examples, options.train_set, options, options.read_options)
    named = task_named(options.task) if options.task else Classification
    if not issubclass(named, LabellingTask):
        raise InputError(f"--task {options.task} cannot be learnt from names alone. Give --train_set.")
    for flag in ("feature_columns", "class_weights"):
        if getattr(options, flag):
            raise InputError(f"--{flag} needs labelled documents. Give --train_set, or leave the flag out.")
    _name_idle(options, ("group_column", "time_column", "max_train_examples"), "without --train_set")
    return named, []


def _name_idle(options: SearchOptions, flags: Sequence[str], when: str) -> None:
    if idle := [f"--{name}" for name in flags if getattr(options, name) is not None]:
        log.warning("These flags have no effect %s: %s.", when, ", ".join(idle))


def _spelt_as_named(examples: list[Example], names: Mapping[str, str], options: SearchOptions) -> list[Example]:
    """A label that differs from a name by its case or its spaces is that name. Any other is a further class."""

    def key(label: str) -> str:
        return "".join(spelling(label).split())

    labels = {label for one in examples for label in (one.label if isinstance(one.label, list) else [one.label])}
    by_key = {key(name): name for name in names}
    as_named = {label: label if label in names else by_key.get(key(label), label) for label in labels}
    usual = (NO_CLASS, spelling(options.out_of_scope_label or NO_CLASS))
    if unnamed := sorted(label for label in labels if as_named[label] not in names and spelling(label) not in usual):
        if not any(name in names for name in as_named.values()):
            raise InputError(
                f"--label_names {options.label_names}: it names none of the labels in {options.train_set}, which are "
                f"{listing(unnamed)}. Make it a table with those under label, and their meanings under description."
            )
        log.warning("--label_names lacks the label(s) %s, which are taken as further classes.", listing(unnamed))
    return [
        one._replace(
            label=sorted({as_named[label] for label in one.label})
            if isinstance(one.label, list)
            else as_named[one.label]
        )
        for one in examples
    ]


def guidance_of(
    names: Mapping[str, str], unlabelled: Iterable[Example], labelled: Sequence[Example], time_limit: float
) -> Guidance:
    """The pool is a sample by the texts' hashes, so only the sample's texts are held, in any order of the file."""
    known, found = {one.text for one in labelled}, set[bytes]()

    def new_texts() -> Iterable[tuple[bytes, Example]]:
        for example in unlabelled:
            if example.text_b is not None:
                raise InputError(
                    f"{example.place}: this is a pair, and the pool takes single texts. Give --text_column."
                )
            if example.text not in known and (key := text_hash(example)) not in found:
                found.add(key)
                yield key, example

    labels = len({*names, *(str(one.label) for one in labelled if not isinstance(one.label, list))})
    sample = [example for _, example in heapq.nsmallest(most_documents(time_limit, labels), new_texts())]
    words = max(POOL_SHARE * WORDS_PER_SECOND * time_limit, MIN_WORDS)
    pool = sample[: 1 + np.searchsorted(np.cumsum(list(map(rough_words, sample))), words)]
    note = f"It learnt from a random {len(pool):,} of the {len(found):,} unlabelled documents."
    return Guidance(names, pool, [note] * (len(pool) < len(found)))
