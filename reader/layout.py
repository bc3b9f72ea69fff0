"""Opens a table as the flags describe it: without a header, or with several columns for one role."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from reader.file_column import DocumentRole, with_file_column
from reader.named_columns import check_named_columns
from reader.options import ReadOptions
from reader.tables import Problem, Table, open_table, place
from reader.tables.cells import BadCell, cell_text, label_text
from reader.tables.columns import column_key, count_familiar, is_usual
from reader.tables.header import ROWS_SEARCHED
from reader.tables.table import excerpt, file_name
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

_YES, _NO = ("1", "true", "yes", "x"), ("0", "false", "no")


@contextmanager
def open_columns(
    path: str | Path,
    options: ReadOptions,
    labelled: bool | None,
    names: Iterable[str] = (),
    may_be_prose: bool = True,
    document: DocumentRole = DocumentRole(),  # noqa: B008 (it is frozen)
    read_files: bool = True,
) -> Iterator[tuple[Table, dict[str, str]]]:
    """The table, and the name of each role's column where that is settled. `names` are further ones to expect.

    Without `read_files`, the files that a column names are left unread, for a caller that wants other columns.
    """
    file_column = options.file_column or options.preferred.get("file_column")
    flagged = [*options.columns().values(), *filter(None, [file_column]), *options.features] if options.header else []
    prose = may_be_prose and labelled is False and not (options.text_column or options.file_column or options.features)
    settings = options.encoding, options.encoding_errors, options.header, prose, options.documents, labelled
    with open_table(path, partial(count_familiar, [*names, *flagged]), *settings) as table:
        for role, name in options.columns().items():
            table = _with_combined(table, role, name)
        where, columns, requested = place(path, table.header_line), table.columns, options.columns(table.columns)
        if not options.header and columns[0] == "0":
            check_named_columns(where, columns, options, labelled)
            head, table = table.peek(ROWS_SEARCHED)
            requested = ({document.role: options.file_column} if options.file_column else {}) | requested
            requested = _by_position(path, columns, head, requested, labelled, options.features)
            yield with_file_column(path, table, requested, options, document, read_files)
            return
        table, requested = with_file_column(path, table, requested, options, document, read_files)
        if table.columns != columns:  # files stand in for whatever columns a model read its texts from
            kept = {flag: name for flag, name in options.preferred.items() if flag != f"{document.role}_column"}
            options = replace(options, preferred=kept)
        check_named_columns(where, columns, options, labelled)
        yield table, requested


def zero_one_columns(table: Table) -> tuple[list[str], Table]:
    """Those that could each stand for a label, and a table that still has all its rows."""
    head, table = table.peek(ROWS_SEARCHED)
    marks = ({_mark(cells[index]) for cells in head} - {""} for index in range(len(table.columns)))
    found = [name for name, own in zip(table.columns, marks, strict=True) if own and own <= {*_YES, *_NO}]
    return [name for name in found if name.strip() and not is_usual("id", name)], table


def _with_combined(table: Table, role: str, name: str) -> Table:
    """If `name` lists several columns, as `title,body` does, adds a column of that name which combines them."""
    keys, parts = list(map(column_key, table.columns)), list(map(column_key, name.split(",")))
    if role == "id" or column_key(name) in keys or not all(keys.count(part) == 1 for part in parts):
        return table
    indices = {table.columns[index]: index for index in map(keys.index, parts)}
    return table.with_column(name, partial(_marked_labels if role == "label" else _joined_texts, indices))


def _joined_texts(indices: dict[str, int], cells: Sequence[object]) -> str | Problem:
    try:
        return "\n".join(text for index in indices.values() if (text := cell_text(cells[index])).strip())
    except BadCell as bad:
        return Problem(bad.cause, bad.remedy)


def _marked_labels(indices: dict[str, int], cells: Sequence[object]) -> list[str] | Problem:
    marks = {name: _mark(cells[index]) for name, index in indices.items()}
    for name, mark in marks.items():
        if mark not in (*_YES, *_NO, ""):
            return Problem(
                f"has {excerpt(mark)} under {excerpt(name)}",
                "Write 0 or 1, or give --task fields if these columns hold values",
            )
    if not any(marks.values()):
        return Problem("is empty", "Write 0s if no label applies")
    return [name for name, mark in marks.items() if mark in _YES]


def _mark(cell: object) -> str:
    try:
        return label_text(cell).lower()
    except BadCell:
        return str(cell)


def _by_position(
    path: str | Path,
    columns: list[str],
    head: list[Sequence[object]],
    requested: dict[str, str],
    labelled: bool | None,
    features: Sequence[str],
) -> dict[str, str]:
    """Of two columns, the text is the longer and the label the other. More columns need flags."""
    taken = {column_key(part) for name in (*requested.values(), *features) for part in (name, *name.split(","))}
    filled = (index for index in range(len(columns)) if any(cells[index] not in (None, "") for cells in head))
    free, chosen = [index for index in filled if columns[index] not in taken and columns[index].isdigit()], {}
    if "text" not in requested and 0 < len(free) <= 2:
        texts = {index: [str(cells[index]) for cells in head] for index in free}
        text = max(free, key=lambda index: sum(len(cell) for cell in texts[index] if not cell.startswith("[")))
        if 2 * len(set(texts[text])) >= max(len(set(cells)) for cells in texts.values()):  # unlike long labels
            free.remove(text)
            chosen["text"] = str(text)
    if "label" not in requested and len(free) == 1 and labelled is not False:
        chosen["label"] = str(free[0])
    for role in ("text", "label") if labelled else ("text",):
        if role not in requested | chosen:
            raise InputError(
                f"{file_name(path)}: it has {len(columns)} column(s), and which holds the {role} is in doubt. "
                f"Give its position, from 0, with --{role}_column."
            )
    if chosen:
        roles = ", ".join(f"{role} from column {name}" for role, name in chosen.items())
        logger.info("%s: reading %s.", file_name(path), roles)
    return requested | chosen
