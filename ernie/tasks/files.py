"""What the tasks' own file formats have in common: lines, JSON, rows with any keys, and plain documents."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TypeVar

from ernie.tasks.base import Example
from reader.records import ReadOptions, read_records
from reader.tables import Problem, open_table, place
from reader.tables.cells import BadCell, cell_text
from reader.tables.columns import count_familiar
from reader.tables.encoding import settle_encoding
from reader.tables.source import read_lines, suffix_of
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Row = Mapping[str, Any]

TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet")
_ARTICLE_TITLE = re.compile(r" = [^=].* = ")  # WikiText's; a blank line stands on both sides


def lines_of(path: str | Path, options: ReadOptions) -> Iterator[str]:
    encoding = settle_encoding(Path(path), options.encoding)
    if encoding.doubt:
        log.warning("%s", encoding.doubt)
    return (line.rstrip("\r\n") for line in read_lines(Path(path), encoding.name))


def whole_json(path: str, options: ReadOptions) -> Any:
    """What a .json file holds. None for any other file, and for one that holds JSON Lines."""
    if suffix_of(Path(path)) != ".json":
        return None
    try:
        return json.loads("\n".join(lines_of(path, options)), strict=False)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return None
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Correct it.") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply. Check that it is the right file.") from None


def rows_of(path: str, options: ReadOptions, names: Iterable[str]) -> Iterator[tuple[Row | Problem, str]]:
    """Each row of a table under lower-case keys, and its place. `names` are the columns to expect."""
    renamed = {getattr(options, f"{role}_column"): role for role in ("text", "text_b", "label", "id")}
    with open_table(
        path, lambda cells: count_familiar([*names, *filter(None, renamed)], cells), options.encoding
    ) as table:
        keys = [name.strip().lower() for name in table.columns]
        chosen = {renamed[name]: index for index, name in enumerate(table.columns) if name in renamed}
        for name, role in renamed.items():
            if name and role not in chosen and role != "label":
                raise InputError(f"{path}: --{role}_column {name!r} is not among the columns {table.columns[:20]}.")
        for line, cells in table.rows:
            if isinstance(cells, Problem):
                yield cells, place(path, line)
            else:
                row = dict(zip(keys, cells, strict=True)) | {role: cells[index] for role, index in chosen.items()}
                yield row, place(path, line)


def examples_of(
    items: Iterable[tuple[Item | Problem, str]],
    convert: Callable[[Item, int, str], Example],
    path: str,
    options: ReadOptions,
    labelled: bool | None,
    limit: int | None,
) -> Iterator[Example]:
    """`convert` takes an item, its number and its place. It may raise InputError, which --skip_bad_rows passes over."""
    count = 0
    for number, (item, where) in enumerate(islice(items, limit)):
        try:
            if isinstance(item, Problem):
                raise InputError(f"{where}: {item.cause}. {item.remedy}.")
            example = convert(item, number, where)
            labelled = example.label is not None if labelled is None else labelled  # as the first one is
            if labelled and example.label is None:
                raise InputError(f"{where}: the label is missing. Add it.")
        except InputError as error:
            if not options.skip_bad_rows:
                raise InputError(f"{error} Or pass --skip_bad_rows true to leave such rows out.") from None
            log.warning("Skipped %s", error)
            continue
        count += 1
        yield example if labelled else example._replace(label=None)
    if not count:
        raise InputError(f"{path}: no documents. Check that it is the right file for this --task.")


def field_of(row: Row, *names: str) -> Any:
    """The first of these that the row has. A list or an object may be written as JSON in a cell."""
    value = next((row[name] for name in names if row.get(name) not in (None, "")), None)
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def text_in(row: Row, where: str, *names: str) -> str:
    """The first of these that the row has, which must be a text."""
    return as_text(next((row[name] for name in names if row.get(name) not in (None, "")), None), names[-1], where)


def as_text(value: Any, name: str, where: str) -> str:
    try:
        text = cell_text(value)
    except BadCell as bad:
        raise InputError(f"{where}: `{name}` {bad.cause}. {bad.remedy}.") from None
    if not text.strip():
        raise InputError(f"{where}: `{name}` is missing or empty. Fill it in.")
    return text


def id_in(row: Row, number: int, *others: str) -> str | int:
    return next((str(row[name]) for name in ("id", "qid", *others) if row.get(name) not in (None, "")), number)


def plain_documents(path: str, options: ReadOptions, limit: int | None) -> Iterator[Example]:
    """The texts of a table; else WikiText's articles, blocks between blank lines, or lines, whichever the file has."""
    is_table = path == "-" or Path(path).is_dir() or suffix_of(Path(path)) in TABLE_SUFFIXES
    if not is_table:
        head = list(islice(lines_of(path, options), 1000))
        is_table = (
            bool(head) and "\t" in head[0] and count_familiar([options.text_column or ""], head[0].split("\t")) > 0
        )
    if is_table:
        for record in read_records(path, options, labelled=False, limit=limit):
            yield Example(record.id, record.text, None, None, place(path, record.line))
        return
    blocks = ((text, place(path, line)) for line, text in _blocks(lines_of(path, options), head))
    yield from examples_of(
        blocks, lambda text, n, where: Example(n, text, None, None, where), path, options, False, limit
    )


def _blocks(lines: Iterable[str], head: list[str]) -> Iterator[tuple[int, str]]:
    articles = any(map(_ARTICLE_TITLE.fullmatch, head[:3]))
    has_gaps = "\n\n" in "\n".join(line.strip() for line in head).strip()
    block: list[str] = []
    first, after_gap = 1, True
    for number, (line, following) in enumerate(pairwise(chain(lines, [""])), 1):
        if not line.strip():
            after_gap = True
            continue
        is_title = after_gap and not following.strip() and _ARTICLE_TITLE.fullmatch(line)
        if block and (is_title if articles else after_gap or not has_gaps):
            yield first, "\n".join(block)
            block = []
        first, after_gap = first if block else number, False
        block.append(line)
    if block:
        yield first, "\n".join(block)
