"""Rows whose label cell holds any number of labels."""

from collections.abc import Iterator

from ernie.tasks.base import Example
from reader.label_cells import one_hot_error, read_label_lists
from reader.records import ReadOptions

__all__ = ["one_hot_error", "read_labelled"]


def read_labelled(path: str, options: ReadOptions, labelled: bool | None, limit: int | None) -> Iterator[Example]:
    for record, names in read_label_lists(path, options, labelled, limit):
        yield Example.of_record(record, path, names)
