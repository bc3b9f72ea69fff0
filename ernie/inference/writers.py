"""Answers as JSON Lines, TSV, CSV or xlsx. A file appears whole or not at all."""

import csv
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

from ernie.inference.workbook import check_openpyxl, write_workbook
from ernie.tasks import Prediction
from reader.storage import atomic_file, check_writable
from tokenization.errors import InputError

log = logging.getLogger(__name__)

DELIMITERS = {".csv": ",", ".tsv": "\t"}
TABLES = (*DELIMITERS, ".xlsx")
LAST_KEYS = ("path", "in_scope", "scope_score")  # their columns follow all others, which thus keep their places
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_HARMLESS = re.compile(r"[-+](\d+(\.\d+)?)?")


def check_output(output: str, *inputs: str | None) -> None:
    if output == "-":
        return
    path = Path(output)
    if any(one and one != "-" and Path(one).resolve() == path.resolve() for one in inputs):
        raise InputError(f"--output {output} would replace the input. Choose another name.")
    if path.suffix.lower() not in (".jsonl", *TABLES) or path.is_dir():
        raise InputError(
            f"--output {output}: use a file name that ends in .jsonl, .tsv, .csv or .xlsx, or - for standard output."
        )
    if path.suffix.lower() == ".xlsx":
        check_openpyxl(path)
    check_writable(path.parent, "--output")


def write_answers(
    answers: Iterable[Prediction], output: str, ranked: bool = False, as_row: Callable[[Prediction], Prediction] = dict
) -> None:
    """`as_row` gives an answer the shape of a table's row.

    `ranked`: each answer has its own few labels, so a table's columns go by rank and not by label.
    """
    if output == "-":
        _write_lines(answers, sys.stdout)
        return
    shaped = map(as_row, answers)
    suffix, rows = Path(output).suffix.lower(), _rows(map(_by_rank, shaped) if ranked else shaped)
    encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"  # without the mark, Excel guesses a local code page
    try:
        with atomic_file(Path(output)) as draft:
            if suffix == ".xlsx":
                write_workbook(rows, draft, output)
                return
            with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
                if suffix in DELIMITERS:
                    _write_table(rows, file, DELIMITERS[suffix])
                else:
                    _write_lines(answers, file)
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror or error}). Free some space.") from None


def _write_lines(answers: Iterable[Prediction], file: TextIO) -> None:
    for answer in answers:
        file.write(json.dumps(answer, ensure_ascii=False) + "\n")


def _rows(answers: Iterable[Prediction]) -> Iterator[list[object]]:
    """The header, and then each answer's cells."""
    for number, row in enumerate(map(_flat, answers)):
        for cells in (row.keys(), row.values())[number > 0 :]:
            yield [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell for cell in cells]


def _write_table(rows: Iterable[list[object]], file: TextIO, delimiter: str) -> None:
    writer, guarded = csv.writer(file, delimiter=delimiter), 0
    for values in rows:
        guarded += sum(map(_could_run, values))
        writer.writerow(f"'{value}" if _could_run(value) else value for value in values)
    if guarded:
        log.warning("%d cell(s) got a leading ' so that no spreadsheet runs them. A .jsonl output is exact.", guarded)


def _by_rank(answer: Prediction) -> Prediction:
    row = {key: value for key, value in answer.items() if key != "probabilities"}
    for rank, (label, probability) in enumerate(answer["probabilities"].items(), 1):
        row |= {f"label_{rank}": label, f"probability_{rank}": probability}
    return row


def _flat(answer: Prediction) -> Prediction:
    """{"probabilities": {"pos": 0.9}} -> {"probabilities.pos": 0.9}"""
    row: Prediction = {}
    for key, value in sorted(answer.items(), key=lambda item: item[0] in LAST_KEYS):
        spread = isinstance(value, dict) and key not in ("evidence", "accepted")  # whose labels differ from row to row
        row |= {f"{key}.{name}": part for name, part in value.items()} if spread else {key: value}
    return row


def unguarded(cell: str) -> str:
    """A text as it was before a table put a ' in front of it."""
    return cell[1:] if cell.startswith("'") and _could_run(cell[1:]) else cell


def _could_run(value: object) -> bool:
    return isinstance(value, str) and bool(_FORMULA.match(value)) and not _HARMLESS.fullmatch(value)
