"""Labels that are paths, such as "Billing > Refund", however their separator is spaced."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, islice

from ernie.tasks.base import Example
from reader.label_cells import NO_SEPARATOR
from reader.labels import LabelSet
from reader.records import ReadOptions
from reader.tables.table import excerpt
from tokenization.errors import InputError

log = logging.getLogger(__name__)

LIST_MARKS = set(",;|，；#、\t\n")  # the reader suspects that these stand between several labels
MARKS_IN_NAMES = set("-/.:,&_")  # as in "e-mail" and "TCP/IP"
SPELLING_ROWS = 1000  # the first ones decide how a file's paths are spelt


class Separator:
    """Spaces round it do not count, unless it is given with spaces and its mark is common within names."""

    def __init__(self, given: str) -> None:
        self.given, self.mark = given, given.strip(" ") or " "
        mark = re.escape(self.mark)
        self._any_spacing = re.compile(rf"\s*{mark}\s*")
        needs_space = given != self.mark and self.mark in MARKS_IN_NAMES
        self.pattern = re.compile(rf"\s+{mark}\s*|{mark}\s+") if needs_space else self._any_spacing

    def parts(self, label: str) -> tuple[str, ...]:
        """Its names from the top, without empty ones."""
        return tuple(part for part in self.pattern.split(label) if part.strip(f"{self.mark} "))

    def key(self, label: str) -> tuple[str, ...]:
        """The same for all spellings of a path."""
        return tuple(filter(None, self._any_spacing.split(label)))

    def prefixes(self, label: str) -> list[str]:
        """The path to each of its levels, as the label spells it."""
        ends = [0]
        for part in self.parts(label):
            ends.append(label.index(part, ends[-1]) + len(part))
        return [*(label[:end] for end in ends[1:-1]), label]


class PathSet(LabelSet):
    """Finds a label under any spelling of its path."""

    def __init__(self, names: Sequence[str], separator: Separator) -> None:
        super().__init__(names)
        self._separator = separator
        self._by_key = {separator.key(name): index for index, name in enumerate(names)}

    def find(self, cell: str) -> int | None:
        found = super().find(cell)
        return self._by_key.get(self._separator.key(cell)) if found is None else found


def reading_paths(options: ReadOptions, separator: Separator) -> ReadOptions:
    """Options under which the reader does not take a path for several labels."""
    if (options.separator or "").strip(" ") == separator.mark:
        raise InputError(
            f"--label_separator and --hierarchy_separator are both {separator.mark!r}. If it stands between the levels "
            "of one label, leave --label_separator out."
        )
    if LIST_MARKS.isdisjoint(separator.mark):
        return options
    return replace(options, label_separator=options.separator or NO_SEPARATOR)


def spelt_alike(examples: Iterator[Example], separator: Separator) -> Iterator[Example]:
    """With one spelling for each path: that of the flag if it has spaces and the file uses it, else the file's own."""
    first = list(islice(examples, SPELLING_ROWS))
    labels = [example.label for example in first if example.label]
    joints = Counter(joint for label in labels for joint in separator.pattern.findall(label))
    joint = separator.given
    if joints and (joint == separator.mark or joint not in joints):
        joint = joints.most_common(1)[0][0]
    root = separator.mark * (2 * sum(label.startswith(separator.mark) for label in labels) > len(labels))  # "/Arts"
    # Where only a spaced mark separates, "A/B" is still "A / B" if the file has both.
    deepest = {separator.key(joint.join(parts)): parts for parts in sorted(map(separator.parts, labels), key=len)}

    @cache
    def spelt(label: str) -> str:
        parts = deepest.get(separator.key(label)) or separator.parts(label)
        if "" in separator.pattern.split(label.strip(f"{separator.mark} "))[1:-1]:
            log.warning("The label %s has an empty level, and is read as %s.", excerpt(label), joint.join(parts))
        return root + joint.join(parts)

    for example in chain(first, examples):
        if example.label and not separator.parts(example.label):
            raise InputError(f"{example.place}: the label {excerpt(example.label)} has no name. Give the row a label.")
        yield example._replace(label=spelt(example.label)) if example.label else example
