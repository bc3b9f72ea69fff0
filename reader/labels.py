"""Label names and their ids."""

import json
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from reader.tables.cells import BadCell, label_text
from reader.tables.encoding import announced_encoding
from reader.tables.source import open_text
from reader.tables.table import excerpt, listing
from tokenization.errors import InputError, suggest

logger = logging.getLogger(__name__)

MAX_LABELS = 100_000
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+")
_MAP_REMEDY = '--label_map_config takes JSON that maps each name to an id from 0, such as {"neg": 0, "pos": 1}.'


class LabelSet:
    """The labels of a model, in the order of its outputs."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        if len(self.names) > MAX_LABELS:
            raise InputError(f"{len(self.names):,} labels exceed the limit of {MAX_LABELS:,}. Check --num_labels.")
        self._ids: dict[str, int] = {}
        for index, name in enumerate(self.names):
            # Cells arrive tidied, so a name such as "1.0" has to be tidied too.
            if self._ids.setdefault(label_text(name), index) != index:
                raise InputError(f"The label {excerpt(name)} is listed twice. Check --label_map_config.")
        # Among the names "1" to "5", a cell "0" is a mistake and not the id of the first.
        self._takes_ids = not any(_NUMBER.fullmatch(name) for name in self._ids)

    def __len__(self) -> int:
        return len(self.names)

    def find(self, cell: str) -> int | None:
        """The id of a cell that holds a name or, if no name is a number, an id."""
        if cell in self._ids:
            return self._ids[cell]
        label = label_text(cell)
        if label in self._ids:
            return self._ids[label]
        return int(label) if self._takes_ids and _INTEGER.fullmatch(label) and 0 <= int(label) < len(self) else None

    def index(self, cell: str, place: str) -> int:
        """As `find`, but an unknown label is an error."""
        if (found := self.find(cell)) is not None:
            return found
        label = label_text(cell)
        ids = f" (or their ids, 0 to {len(self) - 1})" if self._takes_ids else ""
        same_letters = [name for name in self.names if spelling(name) == spelling(label)]
        hint = f" Did you mean {same_letters[0]!r}?" if same_letters else suggest(label[:200], self.names)
        raise InputError(
            f"{place}: unknown label {excerpt(label)}. The labels are {listing(self.names)}{ids}.{hint} "
            "Correct the cell, or train with a --label_map_config that lists every label."
        )


def infer_labels(cells: Iterable[str]) -> list[str]:
    """The distinct labels: integers in numeric order, then names in alphabetical order."""
    distinct: set[str] = set()
    for cell in cells:
        distinct.add(cell)
        if len(distinct) > MAX_LABELS:
            raise InputError(
                f"The data has more than {MAX_LABELS:,} different labels, which is the limit. "
                "Check that --label_column names the labels and not ids or texts."
            )
    names = sorted({label_text(cell) for cell in distinct} - {""}, key=_integers_first)
    if len(names) < 2:
        found = f"only the label {excerpt(names[0])}" if names else "no labels"
        raise InputError(
            f"The training data has {found}, and a classifier needs at least two. Add rows of another class "
            "(a sorted file starts with one class only), check --label_column, or list every label with "
            "--label_map_config or --num_labels."
        )
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(spelling(name), []).append(name)
    if alike := [name for group in spellings.values() if len(group) > 1 for name in group]:
        logger.warning(
            "These labels differ only by case, width or a full stop, and count as different classes: %s.",
            listing(alike),
        )
    return names


def spelling(label: str) -> str:
    """The same for labels that were probably meant to be one."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".。")


def label_key(label: str) -> str:
    """The same for labels that differ only by their `spelling` or their spaces."""
    return "".join(spelling(label).split())


def _integers_first(name: str) -> tuple[bool, int, str]:
    return (False, int(name), name) if _INTEGER.fullmatch(name) else (True, 0, name)


def read_label_map(path: str | Path) -> list[str]:
    """The names in a JSON object of name to id, ordered by id."""
    pairs = _read_pairs(Path(path))
    if not 2 <= len(pairs) <= MAX_LABELS:
        raise InputError(f"{path}: needs 2 to {MAX_LABELS:,} labels but has {len(pairs):,}. {_MAP_REMEDY}")
    names: dict[int, str] = {}
    seen: set[str] = set()
    for key, value in pairs:
        try:
            name, number = label_text(key), label_text(value)
        except BadCell:
            name, number = key, ""
        if not _INTEGER.fullmatch(number) or isinstance(value, list):
            cause = f"the id of {excerpt(key)} is not a whole number"
        elif not name or name in seen:
            cause = f"the name {excerpt(key)} is {'listed twice' if name else 'empty'}"
        elif int(number) in names:
            cause = f"{excerpt(names[int(number)])} and {excerpt(name)} have the same id, {number}"
        elif not 0 <= int(number) < len(pairs):
            cause = f"the id of {excerpt(name)} is {number}, but the ids must run from 0 to {len(pairs) - 1}"
        else:
            names[int(number)] = name
            seen.add(name)
            continue
        raise InputError(f"{path}: {cause}. {_MAP_REMEDY}")
    return [names[index] for index in range(len(names))]


def _read_pairs(path: Path) -> tuple[tuple[str, object], ...]:
    """Pairs rather than a dict, in which a repeated name would vanish."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. {_MAP_REMEDY}")
    with open_text(path, announced_encoding(path, None)) as text:
        try:
            pairs = json.load(text, object_pairs_hook=tuple, parse_int=str)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). {_MAP_REMEDY}") from None
        except RecursionError:
            pairs = None
    if not isinstance(pairs, tuple):
        raise InputError(f"{path}: not a JSON object. {_MAP_REMEDY}")
    return pairs
