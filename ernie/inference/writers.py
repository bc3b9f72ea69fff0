"""Answers as JSON Lines, TSV or CSV. A file appears whole or not at all."""

import csv
import json
import logging
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from ernie.tasks import Prediction
from reader.storage import atomic_file, check_writable
from tokenization.errors import InputError

log = logging.getLogger(__name__)

DELIMITERS = {".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_HARMLESS = re.compile(r"[-+](\d+(\.\d+)?)?")


def check_output(output: str, *inputs: str | None) -> None:
    if output == "-":
        return
    path = Path(output)
    if any(one and one != "-" and Path(one).resolve() == path.resolve() for one in inputs):
        raise InputError(f"--output {output} would replace the input. Choose another name.")
    if path.suffix.lower() not in (".jsonl", *DELIMITERS) or path.is_dir():
        raise InputError(
            f"--output {output}: use a file name that ends in .jsonl, .tsv or .csv, or - for standard output."
        )
    check_writable(path.parent, "--output")


def write_answers(answers: Iterable[Prediction], output: str, ranked: bool = False) -> None:
    """`ranked`: each answer has its own few labels, so a table's columns go by rank and not by label."""
    if output == "-":
        _write_lines(answers, sys.stdout)
        return
    suffix = Path(output).suffix.lower()
    encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"  # without the mark, Excel guesses a local code page
    try:
        with (
            atomic_file(Path(output)) as draft,
            draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
        ):
            if suffix in DELIMITERS:
                _write_table(map(_by_rank, answers) if ranked else answers, file, DELIMITERS[suffix])
            else:
                _write_lines(answers, file)
    except OSError as error:
        raise InputError(f"{output}: cannot be written ({error.strerror or error}). Free some space.") from None


def _write_lines(answers: Iterable[Prediction], file: TextIO) -> None:
    for answer in answers:
        file.write(json.dumps(answer, ensure_ascii=False) + "\n")


def _write_table(answers: Iterable[Prediction], file: TextIO, delimiter: str) -> None:
    writer, guarded = csv.writer(file, delimiter=delimiter), 0
    for number, answer in enumerate(answers):
        row = _flat(answer)
        for cells in (row.keys(), row.values())[number > 0 :]:  # the header comes once
            values = [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell for cell in cells]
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
    for key, value in answer.items():
        spread = isinstance(value, dict) and key not in ("evidence", "accepted")  # whose labels differ from row to row
        row |= {f"{key}.{name}": part for name, part in value.items()} if spread else {key: value}
    return row


def _could_run(value: object) -> bool:
    return isinstance(value, str) and bool(_FORMULA.match(value)) and not _HARMLESS.fullmatch(value)
