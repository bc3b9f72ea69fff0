"""Brings the classes of --label_names and the labels of the training file together."""

import logging
from collections.abc import Mapping, Sequence

from ernie.automl.options import NO_CLASS, SearchOptions
from ernie.tasks import Example
from ernie.tasks.classification.paths import Separator, spelt_alike
from reader.label_names import name_as_words
from reader.labels import label_key, spelling
from reader.tables.table import listing
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Names = Mapping[str, str]  # each class's description, by its name


def named_classes(names: Names, examples: list[Example], options: SearchOptions) -> tuple[Names, list[Example]]:
    """The names that are classes to learn, and the examples with their labels spelt as those are."""
    separator = Separator(options.hierarchy_separator) if options.hierarchy_separator else None
    if separator:
        rows = (Example(name, name, None, name, f"--label_names {options.label_names}") for name in names)
        names = {one.label: names[one.text] for one in spelt_alike(rows, separator)}
    examples = _spelt_as_named(examples, names, options)
    labels = _labels_of(examples)
    unseen = [name for name in names if name not in labels]
    # As classes, these would each be given their share of the pool.
    parents = {parent for name in names for parent in separator.prefixes(name)[:-1]} if separator else set()
    headings, no_class = [one for one in unseen if one in parents], [one for one in unseen if _is_none(one, options)]
    if headings:
        log.info("No document has the label(s) %s, so they are only levels above other labels.", listing(headings))
    if no_class:
        log.warning(
            "No document has the label %s, and its name cannot teach it, so the model never gives it. Such documents "
            "are marked out of scope instead.", listing(no_class),
        )  # fmt: skip
    names = {name: text for name, text in names.items() if name not in {*headings, *no_class}}
    wordless = [name for name in unseen if name in names and not (names[name] or name_as_words(name))]
    fault = f"--label_names {options.label_names}: {listing(wordless)} have no words to learn from, and no example."
    if wordless and not examples and len(wordless) > 1:
        raise InputError(f"{fault} Make it a table with the columns label and description.")
    if wordless:
        log.warning("%s Describe them in a column named description.", fault)
    return names, examples


def _is_none(label: str, options: SearchOptions) -> bool:
    return spelling(label) in (NO_CLASS, spelling(options.out_of_scope_label or NO_CLASS))


def _labels_of(examples: Sequence[Example]) -> set[str]:
    return {label for one in examples for label in (one.label if isinstance(one.label, list) else [one.label])}


def _spelt_as_named(examples: list[Example], names: Names, options: SearchOptions) -> list[Example]:
    """A label that differs from a name by its case or its spaces is that name. Any other is a further class."""

    def respelt(label: str | list[str]) -> str | list[str]:
        return sorted(set(map(as_named.__getitem__, label))) if isinstance(label, list) else as_named[label]

    by_key = {label_key(name): name for name in names}
    as_named = {
        label: label if label in names else by_key.get(label_key(label), label) for label in _labels_of(examples)
    }
    if unnamed := sorted(name for name in as_named.values() if name not in names and not _is_none(name, options)):
        if not any(name in names for name in as_named.values()):
            raise InputError(
                f"--label_names {options.label_names}: it names none of the labels in {options.train_set}, which are "
                f"{listing(unnamed)}. Make it a table with those under label, and their meanings under description."
            )
        log.warning("--label_names lacks the label(s) %s, which are taken as further classes.", listing(unnamed))
    return [one._replace(label=respelt(one.label)) for one in examples]
