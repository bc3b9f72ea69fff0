"""A `Splitter` for a file's rows: by their near-duplicates, and by --group_column and --time_column."""

import json
import logging
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ernie.options import SplitOptions
from ernie.splits.minhash import linked
from ernie.splits.near_duplicates import Labels, near_duplicates, numbered
from ernie.splits.splitter import MAX_TIE_SHARE, Splitter
from ernie.tasks import Example, Task
from ernie.tasks.regression import Regression
from reader.dates import read_times
from reader.further_columns import read_further_columns
from reader.options import ReadOptions
from reader.tables.cells import BadCell, label_text
from reader.tables.table import listing
from tokenization.errors import InputError

log = logging.getLogger(__name__)

MAX_JOINED = 3  # values of --group_column that one text can make a single group of
NOTABLE_SHARE = 0.02  # of the rows


@dataclass(frozen=True)
class SplitColumns:
    """The cells of --group_column and --time_column, by the place of their row."""

    groups: dict[str, Hashable] | None = None
    times: dict[str, float] | None = None

    @classmethod
    def read(cls, path: str, flags: SplitOptions, options: ReadOptions, places: Sequence[str]) -> "SplitColumns":
        """Only the rows at `places` count, so a row that was skipped as bad need not have these cells."""
        names = {flag: name for flag in ("group_column", "time_column") if (name := getattr(flags, flag))}
        if flags.date_order and not (flags.time_column or options.features or getattr(flags, "task", None) == "fields"):
            log.warning("--date_order has no effect without --time_column or --task fields.")
        if not names:
            return cls()
        cells = read_further_columns(path, options, names, places)
        groups = times = None
        if flags.group_column:
            groups = {place: _group_name(cell, place) for place, cell in cells["group_column"].items()}
            if len(set(groups.values())) == 1:
                raise InputError(f"--group_column {flags.group_column}: every row has the same value. Name another.")
        if flags.time_column:
            times = read_times(cells["time_column"], flags.time_column, flags.date_order)
            if len(set(times.values())) == 1:
                raise InputError(f"--time_column {flags.time_column}: every row has the same time. Name another.")
        return cls(groups, times)

    def attach(self, example: Example) -> Example:
        group = self.groups.get(example.place) if self.groups else None
        return example._replace(group=group, time=self.times.get(example.place) if self.times else None)


def with_split_columns(examples: list[Example], path: str, flags: SplitOptions, options: ReadOptions) -> list[Example]:
    columns = SplitColumns.read(path, flags, options, [example.place for example in examples])
    return list(map(columns.attach, examples)) if columns.groups or columns.times else examples


def splitter_for(task: type[Task], examples: Sequence[Example], duplicates: np.ndarray | None = None) -> Splitter:
    """`duplicates` [N] numbers the near-duplicates. A group is all that they and --group_column connect."""
    groups = duplicates = duplicates_among(task, examples) if duplicates is None else numbered(duplicates.tolist())
    if examples[0].group is not None:
        by_column = numbered(example.group for example in examples)
        # A text that many groups have, such as "Thanks!", would join them all. It is a group of its own.
        is_stock = np.bincount(np.unique(np.stack([duplicates, by_column]), axis=1)[0])[duplicates] > MAX_JOINED
        by_column = numbered(np.where(is_stock, -1 - duplicates, by_column).tolist())
        leaders = [np.unique(own, return_index=True)[1][own] for own in (duplicates, by_column)]
        groups = linked(len(examples), np.tile(np.arange(len(examples)), 2), np.concatenate(leaders))
    times = None if examples[0].time is None else np.array([example.time for example in examples])
    return Splitter(groups, numbered(map(task.stratum, examples)), times)


def describe_holdout(splitter: Splitter, labels: Sequence[Sequence[str]], held: np.ndarray) -> tuple[float, list[str]]:
    """The share of the rows that the holdout `held` [N] cannot speak for, and what the user should know of it."""
    if not held.any():
        return 0.0, []
    if splitter.times is not None:
        return _describe_latest(splitter.times, labels, held)
    share = 1 - float(splitter.can_hold_out(labels).mean())
    note = (
        f"{share:.0%} of the rows could not be held out, as their class has no other independent document or their "
        "group is too large. The holdout's score says nothing of such documents, which are usually harder."
    )
    return share, [note] if share >= NOTABLE_SHARE else []


def _describe_latest(times: np.ndarray, labels: Sequence[Sequence[str]], held: np.ndarray) -> tuple[float, list[str]]:
    late, early = ({label for row in np.flatnonzero(side) for label in labels[row]} for side in (held, ~held))
    notes, since = [], times[held].min()
    if late - early:
        notes.append(
            f"Only the holdout has the label(s) {listing(sorted(late - early))}, so the model cannot learn them."
        )
    if np.mean(times == since) > MAX_TIE_SHARE:
        notes.append("Many rows have the same time, so those that come last in the file count as the latest.")
    share = float(1 - held[times > since].mean()) if (times > since).any() else 0.0
    if share >= NOTABLE_SHARE:
        notes.append(
            f"{share:.0%} of the latest rows stay in training, as they belong to a group or repeat a text that began "
            "earlier. The holdout's score says nothing of such documents."
        )
    return share, notes


def duplicates_among(
    task: type[Task], examples: Sequence[Example], with_texts: Iterable[Example] | None = None
) -> np.ndarray:
    """[N], a number that near-duplicates share. `with_texts` reads the same rows, where `examples` lack their texts."""
    return near_duplicates(examples if with_texts is None else with_texts, _comparable_labels(task, examples))


def _comparable_labels(task: type[Task], examples: Sequence[Example]) -> Labels | None:
    if examples[0].label is None:
        return None
    if issubclass(task, Regression):
        return Regression("mean").targets(examples)[:, 0]
    several = isinstance(examples[0].label, list | dict)
    return [(json.dumps(one.label),) if several else json.dumps(one.label) for one in examples]


def _group_name(cell: object, place: str) -> Hashable:
    """A row with an empty cell is a group of its own."""
    try:
        return label_text(cell).casefold() or (place,)
    except BadCell as bad:
        raise InputError(f"{place}: the cell of --group_column {bad.cause}. {bad.remedy}.") from None
