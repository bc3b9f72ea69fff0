"""The suite's data sets, and the rows of them that every contestant gets."""

import csv
import json
import random
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

Row = dict[str, Any]
MAX_TEST_DOCUMENTS = 1000
SEED = 0


@dataclass(frozen=True)
class DataSet:
    folder: str
    task: str = "classification"
    chinese: bool = False
    english: bool = True  # unless it is Chinese
    first: int | None = None  # only so many rows of each file
    per_class: int | None = None  # only so many training documents of each class
    marked: bool = False  # test rows have `rationales`: for each label, the [start, end) of the passages that show it

    @property
    def label_key(self) -> str:
        return "labels" if self.task == "multi_label" else "label"

    def train_rows(self, data: Path) -> list[Row]:
        """Text and label alone: ids, star ratings and marks give the answer away."""
        rows = [{key: row[key] for key in ("text", self.label_key)} for row in self._read(data, "train")]
        if self.per_class is None:
            return rows
        classes = defaultdict(list)
        for number, row in enumerate(rows):
            classes[row["label"]].append(number)
        kept = (number for members in classes.values() for number in _sample(members, self.per_class))
        return [rows[number] for number in sorted(kept)]

    def test_rows(self, data: Path) -> list[Row]:
        return _sample(self._read(data, "test"), MAX_TEST_DOCUMENTS)

    def _read(self, data: Path, split: str) -> list[Row]:
        stem = data / self.folder / split
        if stem.with_suffix(".jsonl").exists():
            return read_rows(stem.with_suffix(".jsonl"))[: self.first]
        if not stem.with_suffix(".txt").exists():
            sys.exit(f"{stem.parent} has no {split}.jsonl or {split}.txt. Give --data the folder that holds the sets.")
        with stem.with_suffix(".txt").open(encoding="utf-8", newline="\n") as file:
            table = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            return [{"text": row["text_a"], "label": row["label"]} for row in table][: self.first]


SETS = {
    "movie_reviews": DataSet("movie_reviews"),
    "imdb_1000": DataSet("imdb", first=1000),
    "scotus_arguments": DataSet("scotus_arguments"),
    "scotus_hierarchy": DataSet("scotus_hierarchy"),
    "fudan_news10": DataSet("fudan_news10", chinese=True),
    "thucnews": DataSet("thucnews", chinese=True),
    "reuters_modapte": DataSet("reuters_modapte", "multi_label"),
    "cuad_clauses": DataSet("cuad_clauses", "multi_label", marked=True),
}
SETS |= {f"{name}_8": replace(SETS[name], per_class=8) for name in ("scotus_hierarchy", "fudan_news10")}


def read_rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        return list(map(json.loads, file))


def write_rows(path: Path, rows: list[Row]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def _sample(items: list[Any], count: int) -> list[Any]:
    """At most `count`, in their order, and the same ones on every call."""
    chosen = random.Random(SEED).sample(range(len(items)), min(count, len(items)))
    return [items[number] for number in sorted(chosen)]
