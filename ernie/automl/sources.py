"""Reads all that `auto` learns from: the training file, the classes' names and the unlabelled documents."""

import heapq
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ernie.automl.budget import rough_words
from ernie.automl.guidance import NO_GUIDANCE, Guidance
from ernie.automl.named_classes import named_classes
from ernie.automl.options import SearchOptions
from ernie.automl.sampling import MIN_WORDS, WORDS_PER_SECOND
from ernie.automl.self_training import MAX_LABELLED, most_documents
from ernie.automl.training_file import read_training_file
from ernie.splits import near_duplicates
from ernie.splits.rows import with_split_columns
from ernie.tasks import Example, task_named
from ernie.tasks.classification import Classification
from ernie.tasks.intervals import TalliedTask
from ernie.tasks.labelling import LabellingTask
from reader.corpus import text_hash
from reader.label_names import read_label_names
from tokenization.errors import InputError

log = logging.getLogger(__name__)

POOL_SHARE = 0.25  # of the words that the time limit allows a training file
CLASSIFIER_FLAGS = ("label_names", "unlabelled_set", "out_of_scope_rate", "out_of_scope_label")


class Sources(NamedTuple):
    task: type[TalliedTask]
    examples: list[Example]
    guidance: Guidance


def read_sources(options: SearchOptions, time_limit: float) -> Sources:
    names: Mapping[str, str] = read_label_names(options.label_names, options.encoding) if options.label_names else {}
    task, examples = _read_labelled(options)
    if not issubclass(task, LabellingTask):
        _name_idle(options, CLASSIFIER_FLAGS, f"for {task.name}")
        return Sources(task, examples, NO_GUIDANCE)
    if examples and examples[0].text_b is not None:
        _name_idle(options, CLASSIFIER_FLAGS[:2], "for pairs of texts")
        return Sources(task, examples, NO_GUIDANCE)
    if names:
        names, examples = named_classes(names, examples, options)
    if not options.unlabelled_set:
        return Sources(task, examples, Guidance(names))
    read_options = replace(options, feature_columns=None, label_column=None).read_options
    guidance = guidance_of(names, task.read(options.unlabelled_set, read_options, False), examples, time_limit)
    if not guidance.pool:
        guidance = replace(
            guidance,
            notes=["--unlabelled_set has no effect: --train_set has all its documents, or near-duplicates of them."],
        )
    return Sources(task, examples, guidance)


def _read_labelled(options: SearchOptions) -> tuple[type[TalliedTask], list[Example]]:
    if options.train_set:
        is_one_sheet = (
            options.unlabelled_set and Path(options.unlabelled_set).resolve() == Path(options.train_set).resolve()
        )
        task, examples = read_training_file(options, only_labelled_rows=bool(is_one_sheet))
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
    note = f"The pool is a random {len(pool):,} of the {len(found):,} unlabelled documents."
    return Guidance(names, _independent(pool, labelled), [note] * (len(pool) < len(found)))


def _independent(pool: list[Example], labelled: Sequence[Example]) -> list[Example]:
    """One of each family of near-duplicates, and none of a labelled document's.

    Twins would confirm each other's first guess, and look so familiar that new documents are all out of scope.
    """
    if not pool:
        return pool
    others = [one._replace(cells=None) for one in labelled[: 2 * MAX_LABELLED]]  # with more, the pool goes unused
    firsts = np.sort(np.unique(near_duplicates([*others, *pool]), return_index=True)[1]) - len(others)
    return [pool[row] for row in firsts[firsts >= 0]]
