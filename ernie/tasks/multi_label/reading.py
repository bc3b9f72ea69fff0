"""Rows whose label cell holds any number of labels."""

import re
from collections.abc import Iterator

from ernie.tasks.base import Example
from ernie.tasks.literals import literal_in
from reader.records import ReadOptions, place, read_records
from reader.tables.cells import label_text
from tokenization.errors import InputError

_SEPARATOR = "[,;|，；]"


def read_labelled(path: str, options: ReadOptions, labelled: bool | None, limit: int | None) -> Iterator[Example]:
    for record in read_records(path, options, labelled=labelled, limit=limit, empty_labels=True):
        where = place(path, record.line)
        names = None if record.label is None else _names_in(record.label, where)
        yield Example(record.id, record.text, record.text_b, names, where)


def _names_in(cell: str, where: str) -> list[str]:
    """A list as a program writes it, or names with separators. The reader joins a real list with bars."""
    if isinstance(listed := literal_in(cell), list):
        parts = listed
    elif re.fullmatch(r"\[[\d.\s]+\]", cell):  # NumPy's numbers
        parts = [number.removesuffix(".") for number in cell[1:-1].split()]
    else:
        in_brackets = re.fullmatch(rf"\[[^][]*{_SEPARATOR}[^][]*\]", cell)
        parts = re.split(_SEPARATOR, cell[1:-1] if in_brackets else cell)
    names = [name for part in parts if (name := label_text(str(part)))]
    if len(names) > 2 and set(names) <= {"0", "1"}:
        raise one_hot_error(where)
    return sorted(set(names))


def one_hot_error(where: str) -> InputError:
    return InputError(f"{where}: the labels are a row of 0s and 1s. List the names of those that apply instead.")
