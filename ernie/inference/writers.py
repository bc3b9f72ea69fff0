"""Answers as JSON Lines, TSV or CSV. A file appears whole or not at all."""

import csv
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from ernie.tasks import Answer
from reader.storage import atomic_file, check_writable
from tokenization.errors import InputError

DELIMITERS = {".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def check_output(output: str) -> None:
    if output == "-":
        return
    path = Path(output)
    if path.suffix.lower() not in (".jsonl", *DELIMITERS) or path.is_dir():
        raise InputError(
            f"--output {output}: use a file name that ends in .jsonl, .tsv or .csv, or - for standard output."
        )
    check_writable(path.parent, "--output")


def write_answers(answers: Iterable[Answer], output: str) -> None:
    if output == "-":
        _write_lines(answers, sys.stdout)
        return
    suffix = Path(output).suffix.lower()
    encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"  # without the mark, Excel guesses a local code page
    with (
        atomic_file(Path(output)) as draft,
        draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file,
    ):
        if suffix in DELIMITERS:
            _write_table(answers, file, DELIMITERS[suffix])
        else:
            _write_lines(answers, file)


def _write_lines(answers: Iterable[Answer], file: TextIO) -> None:
    for answer in answers:
        file.write(json.dumps(answer, ensure_ascii=False) + "\n")


def _write_table(answers: Iterable[Answer], file: TextIO, delimiter: str) -> None:
    writer = csv.writer(file, delimiter=delimiter)
    for number, answer in enumerate(answers):
        row = _flat(answer)
        if number == 0:
            writer.writerow(map(_cell, row))
        writer.writerow(map(_cell, row.values()))


def _flat(answer: Answer) -> Answer:
    """{"probabilities": {"pos": 0.9}} -> {"probabilities.pos": 0.9}"""
    row: Answer = {}
    for key, value in answer.items():
        row |= {f"{key}.{name}": part for name, part in value.items()} if isinstance(value, dict) else {key: value}
    return row


def _cell(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a text as a formula."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
