"""What the tasks' own file formats have in common: lines, JSON, rows with any keys, and plain documents."""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TypeVar

from ernie.tasks.base import Example
from reader.documents.formats import PARSERS
from reader.documents.sources import MAILBOX
from reader.file_column import DocumentRole
from reader.layout import open_columns
from reader.records import ReadOptions, read_records
from reader.tables import Problem, place
from reader.tables.cells import BadCell, cell_text
from reader.tables.columns import column_key, count_familiar, usual_column
from reader.tables.encoding import announced_encoding, settle_encoding
from reader.tables.literals import literal_in
from reader.tables.source import read_lines, suffix_of
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Row = Mapping[str, Any]

TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet", MAILBOX, *PARSERS)
# The columns in which tasks with formats of their own find a document. Beside one, no column of files is inferred.
IN_TEXT = DocumentRole("text", ("tokens", "words", "context", "passage", "question", "data"), guessed=False)
IN_CONTEXT = DocumentRole("text_b", ("context", "passage", "documents", "text"))
_LONGEST_BLOCK = 100  # lines, on average; blank lines that are rarer are strays
_ARTICLE_TITLE = re.compile(r" = [^=].* = ")  # WikiText's; a blank line stands on both sides


def lines_of(path: str | Path, options: ReadOptions, quietly: bool = False) -> Iterator[str]:
    """`quietly` is for a look at a file that is read afterwards."""
    settings = Path(path), options.encoding, options.encoding_errors
    encoding = settle_encoding(*settings).name if quietly else announced_encoding(*settings)
    return (line.rstrip("\r\n") for line in read_lines(Path(path), encoding))


def head_of(path: str | Path, options: ReadOptions, count: int) -> list[str]:
    return list(islice(lines_of(path, options, quietly=True), count))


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


def rows_of(
    path: str, options: ReadOptions, labelled: bool | None, names: Iterable[str], document: DocumentRole = IN_TEXT
) -> Iterator[tuple[Row | Problem, str]]:
    """Each row of a table under lower-case keys, and its place. `names` are the columns to expect.

    A column that a flag names is also under "@text", "@text_b", "@label" or "@id", for readers to try first. One with
    any usual name for a text or an id is also under "~text" or "~id", for them to try last.
    """
    with open_columns(path, options, labelled, names, document=document) as (table, requested):
        keys, known = [name.strip().lower() for name in table.columns], list(map(column_key, table.columns))
        chosen = {f"~{role}": index for role in ("text", "id") if (index := usual_column(role, known)) is not None}
        for role, name in requested.items():
            if column_key(name) in known:
                chosen[f"@{role}"] = known.index(column_key(name))
            elif role != "label" or labelled:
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
    remedy: str = "Add it",
) -> Iterator[Example]:
    """`convert` takes an item, its number and its place. It may raise InputError, which --skip_bad_rows passes over."""
    count, optional = 0, labelled is None
    for number, (item, where) in enumerate(islice(items, limit)):
        try:
            if isinstance(item, Problem):
                raise InputError(f"{where}: {item.cause}. {item.remedy}.")
            example = convert(item, number, where)
            if labelled is None:
                labelled = example.label is not None
            if labelled and example.label is None:
                raise InputError(f"{where}: the label is missing. {remedy}.")
            if optional and not labelled and example.label is not None:
                raise InputError(f"{where}: this row has a label, but the first has none. Label all rows or none.")
        except InputError as error:
            if options.on_bad_row:
                options.on_bad_row(where, Problem.of(error, where))
            elif options.skip_bad_rows:
                log.warning("Skipped %s", error)
                continue
            else:
                raise InputError(f"{error} Or pass --skip_bad_rows true to leave such rows out.") from None
        else:
            yield example if labelled else example._replace(label=None)
        count += 1
    if not count:
        raise InputError(f"{path}: no documents. Check that it is the right file for this --task.")


def field_of(row: Row, *names: str) -> Any:
    """The first of these that the row has. A list or an object may be written out in a cell."""
    value = next((row[name] for name in names if row.get(name) not in (None, "")), None)
    if isinstance(value, str) and (literal := literal_in(value)) is not None:
        return literal
    return value


def text_in(row: Row, where: str, *names: str) -> str:
    """The first of these that the row has, which must be a text. `names` starts with the flag's key."""
    if not row.keys() & set(names) and not where.startswith("texts["):  # Python and the server have no flags
        raise InputError(
            f"{where}: `{names[1]}` is missing. Name its column with --{names[0][1:]}_column, or, if the file has "
            "no header, pass --header false."
        )
    return as_text(next((row[name] for name in names if row.get(name) not in (None, "")), None), names[1], where)


def as_text(value: Any, name: str, where: str) -> str:
    try:
        text = cell_text(value)
    except BadCell as bad:
        raise InputError(f"{where}: `{name}` {bad.cause}. {bad.remedy}.") from None
    if not text.strip():
        raise InputError(f"{where}: `{name}` is missing or empty. Fill it in.")
    return text


def id_in(row: Row, number: int, *others: str) -> str | int:
    names = ("@id", "id", "qid", *others, "~id")
    return next((str(row[name]) for name in names if row.get(name) not in (None, "")), number)


def is_table(path: str, options: ReadOptions, names: Iterable[str] = ()) -> bool:
    """By its ending, or by a first line of column names with tabs between them."""
    if path == "-" or Path(path).is_dir() or suffix_of(Path(path)) in TABLE_SUFFIXES:
        return True
    if options.file_column or not options.header:
        return True
    header = "".join(head_of(path, options, 1)).split("\t")
    return len(header) > 1 and count_familiar([*names, *options.columns().values()], header) > 0


def plain_documents(path: str, options: ReadOptions, limit: int | None, by_line: bool = False) -> Iterator[Example]:
    """The texts of a table; else WikiText's articles, blocks between blank lines, or lines, whichever the file has."""
    if is_table(path, options):
        for record in read_records(path, options, labelled=False, limit=limit):
            yield Example(record.id, record.text, None, None, place(path, record.line))
        return
    unit = "line" if by_line else _unit_in(head_of(path, options, 1000))
    log.info("%s: each %s is a document.", path, unit)
    blocks = ((text, place(path, line)) for line, text in _blocks(lines_of(path, options), unit))
    yield from examples_of(
        blocks, lambda text, n, where: Example(n, text, None, None, where), path, options, False, limit
    )


def _unit_in(head: list[str]) -> str:
    if any(map(_ARTICLE_TITLE.fullmatch, head[:3])):
        return "article"
    lines = "\n".join(line.strip() for line in head).strip()
    gaps = len(re.findall(r"\n\n+", lines))
    return "block between blank lines" if gaps * _LONGEST_BLOCK > lines.count("\n") > 0 else "line"


def _blocks(lines: Iterable[str], unit: str) -> Iterator[tuple[int, str]]:
    block: list[str] = []
    first, after_gap = 1, True
    for number, (line, following) in enumerate(pairwise(chain(lines, [""])), 1):
        if not line.strip():
            after_gap = True
            continue
        is_title = after_gap and not following.strip() and _ARTICLE_TITLE.fullmatch(line)
        if block and (is_title if unit == "article" else after_gap or unit == "line"):
            yield first, "\n".join(block)
            block = []
        first, after_gap = first if block else number, False
        block.append(line)
    if block:
        yield first, "\n".join(block)
