"""Works out which columns hold the text, the label and the id."""

import logging
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from reader.tables.table import excerpt, listing
from tokenization.errors import InputError, suggest

logger = logging.getLogger(__name__)

# Names as `column_key` gives them. An earlier line wins over a later one; two columns from one line are a doubt.
_USUAL_NAMES = {
    "text": (
        "text texta 文本",
        "texts content contents review reviewtext body document sentence article fulltext 内容 正文 文本内容",
        "comment commenttext message tweet abstract utterance doc 评论 评论内容 文章 句子",
    ),
    "label": (
        "label labels goldlabel 标签",
        "class category sentiment target intent isduplicate classname labelname 类别 分类 情感",
        "score rating quality stars topic 评分 类型",
    ),
    "id": ("id qid 编号", "uid guid uuid docid documentid reviewid pairid", "idx index 序号"),
}
_PAIRS = (
    ("texta", "textb"),
    ("text", "textb"),
    ("text", "textpair"),
    ("text1", "text2"),
    ("sentence1", "sentence2"),
    ("sentencea", "sentenceb"),
    ("question1", "question2"),
    ("premise", "hypothesis"),
    ("#1string", "#2string"),
    ("question", "sentence"),
    ("文本1", "文本2"),
    ("文本a", "文本b"),
    ("句子1", "句子2"),
)
_KNOWN = {name for lines in _USUAL_NAMES.values() for line in lines for name in line.split()}.union(*_PAIRS)
PLAIN_TEXT_NAMES = _USUAL_NAMES["text"][0].split()  # these can mean nothing else
_LONGEST_NAME = 200


class Columns(NamedTuple):
    """Positions in a row."""

    text: int
    text_b: int | None
    label: int | None
    id: int | None


class MissingColumn(InputError):
    """No column has a usual name for a role."""


def column_key(name: str) -> str:
    """Ignores case, width, spaces and the marks with which forms end a heading."""
    plain = unicodedata.normalize("NFKC", name[:_LONGEST_NAME]).casefold()
    return re.sub(r"[\s_\-\ufeff\u200b]", "", plain).rstrip(":*")


def count_familiar(requested: Iterable[str], cells: Sequence[str]) -> int:
    """How many cells are usual or requested column names."""
    keys = {column_key(cell) for cell in cells if len(cell) <= _LONGEST_NAME}
    names = (part for name in requested for part in (name, *name.split(",")))
    return len(keys & _KNOWN.union(map(column_key, names)) - {""})


def is_usual(role: str, name: str) -> bool:
    return any(column_key(name) in line.split() for line in _USUAL_NAMES[role])


def usual_column(role: str, keys: Sequence[str]) -> int | None:
    """Among names as `column_key` gives them, the best for that role. None if there is none, or a doubt."""
    for line in _USUAL_NAMES[role]:
        if matches := [index for index, key in enumerate(keys) if key in line.split()]:
            return matches[0] if len(matches) == 1 else None
    return None


def choose_columns(
    where: str, names: list[str], requested: Mapping[str, str], labelled: bool | None, reserved: Iterable[int] = ()
) -> Columns:
    """`requested` maps a field of `Columns` to the name that the user gave for it.

    No role is guessed for the columns at the positions `reserved`.
    """
    header = _Header(where, names, logger.warning)
    header.reserved = set(reserved)
    for role, name in requested.items():
        # A file to predict on need not have the label column that was named for training.
        if role != "label" or labelled or (labelled is None and column_key(name) in header.keys):
            header.take_requested(role, name)
    header.take_pair()
    header.take_usual("text")
    header.take_usual("id")
    if labelled is not False and "label" not in requested:
        header.take_usual("label")
    if "text" not in header.chosen:
        header.take_last_unknown_as_text()
    if labelled and "label" not in header.chosen:
        raise header.missing("label")
    chosen = header.chosen
    if any(name.strip() for _, name in header.free()):
        roles = ", ".join(f"{role} from {excerpt(names[index])}" for role, index in chosen.items())
        logger.info("%s: reading %s.", where, roles)
    return Columns(chosen["text"], chosen.get("text_b"), chosen.get("label"), chosen.get("id"))


def likely_text(names: list[str], requested: Mapping[str, str], guessed: bool) -> int | None:
    """The column that `choose_columns` would take as the text, without a word in the log. None if it would stop.

    Without `guessed`, only a column with a usual name counts.
    """
    header = _Header("", names, lambda *_: None)
    with suppress(InputError):
        for role, name in requested.items():
            if column_key(name) in header.keys:
                header.take_requested(role, name)
        header.take_pair()
        header.take_usual("text")
        header.take_usual("id")
        if guessed and "text" not in header.chosen:
            header.take_last_unknown_as_text()
    return header.chosen.get("text")


def second_of_pair(names: list[str], first: int) -> int | None:
    """The column that makes a pair with that one, as `text_b` does with `text_a`."""
    keys = list(map(column_key, names))
    return next((keys.index(second) for name, second in _PAIRS if name == keys[first] and second in keys), None)


def column_index(where: str, columns: list[str], flag: str, name: str) -> int:
    """The position of the column that a flag names. Letter case and spaces count only where two columns need them."""
    matches = [index for index, column in enumerate(columns) if column == name]
    matches = matches or [index for index, column in enumerate(columns) if column_key(column) == column_key(name)]
    if not matches:
        raise InputError(
            f"{where}: --{flag} {name!r} is not among the columns {listing(columns)}.{suggest(name, columns)}"
        )
    if len(matches) > 1:
        raise InputError(f"{where}: --{flag} {name!r} could be any of {len(matches)} columns. Rename all but one.")
    return matches[0]


class _Header:
    def __init__(self, where: str, names: list[str], warn: Callable[..., None]) -> None:
        self.where, self.names, self.warn = where, names, warn
        self.keys = [column_key(name) for name in names]
        self.chosen: dict[str, int] = {}
        self.reserved: set[int] = set()

    def free(self) -> list[tuple[int, str]]:
        taken = self.reserved.union(self.chosen.values())
        return [(index, key) for index, key in enumerate(self.keys) if index not in taken]

    def take_requested(self, role: str, name: str) -> None:
        exact = [index for index, found in enumerate(self.names) if found == name]
        matches = exact or [index for index, key in enumerate(self.keys) if key == column_key(name)]
        if not matches:
            raise InputError(
                f"{self.where}: --{role}_column {name!r} is not among the columns {listing(self.names)}."
                f"{suggest(name, (found[:_LONGEST_NAME] for found in self.names))}"
            )
        for other, index in self.chosen.items():
            if index in matches and "id" not in (role, other):
                raise InputError(f"--{other}_column and --{role}_column both name {name!r}. Change one of them.")
        self._take(role, matches)

    def take_pair(self) -> None:
        keys = [key for index, key in enumerate(self.keys) if index not in self.reserved]
        for first, second in _PAIRS:
            if first not in keys or second not in keys:
                continue
            if "text" not in self.chosen:
                self._take_named("text", [first])
                self._take_named("text_b", [second])
            elif self.keys[self.chosen["text"]] == first and "text_b" not in self.chosen:
                name = self.names[self.keys.index(second)]
                self.warn("%s: %r is not read. For pairs, give --text_b_column too.", self.where, name)
            return

    def take_usual(self, role: str) -> None:
        for line in _USUAL_NAMES[role]:
            self._take_named(role, line.split())

    def take_last_unknown_as_text(self) -> None:
        """Only beside a label column, which shows that this row is a header at all."""
        label_names = " ".join(_USUAL_NAMES["label"]).split()
        unknown = [index for index, key in self.free() if key and key not in label_names]
        if len(unknown) != 1 or not ("label" in self.chosen or set(self.keys) & set(label_names)):
            raise self.missing("text")
        self.warn(
            "%s: %s is taken as the text. If that is wrong, give --text_column.",
            self.where,
            excerpt(self.names[unknown[0]]),
        )
        self.chosen["text"] = unknown[0]

    def missing(self, role: str) -> InputError:
        return MissingColumn(
            f"{self.where}: no {role} column among {listing(self.names)}. Name it with --{role}_column, or, "
            "if the file has no header, pass --header false."
        )

    def _take_named(self, role: str, keys: list[str]) -> None:
        if role not in self.chosen:
            self._take(role, [index for index, key in self.free() if key in keys])

    def _take(self, role: str, matches: list[int]) -> None:
        if len(matches) > 1:
            names = [self.names[index] for index in matches]
            remedy = f"Choose one with --{role}_column" if len(set(names)) > 1 else "Rename all but one"
            raise InputError(f"{self.where}: the {role} could be any of the columns {listing(names)}. {remedy}.")
        if matches:
            self.chosen[role] = matches[0]
