"""Measures both ends of a model's life: learning from names, further columns and hierarchies; then scope and drift.

python benchmarks/life_cycle.py --data data [--cases NAME...] [--time_limit SECONDS]

--data holds a folder for each set, with train.jsonl and test.jsonl. Stop it at any time: the same command keeps what is
finished. It prints a line of JSON for each case.
"""

import argparse
import json
import random
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

import ernie
from benchmarks.common import CHECKOUT, hardware, run, say
from benchmarks.intervals import wilson
from benchmarks.suite import encoder_for, run_other, write_job
from benchmarks.suite_sets import DataSet, Row, read_rows, write_rows
from ernie.automl.encoders import PREFIXES
from ernie.monitoring.drift_verdict import drift_verdict
from ernie.splits import near_duplicates
from ernie.tasks import Example
from reader.label_names import name_as_words
from reader.storage import cache_root

NAMED = {
    "fudan_news10": DataSet("fudan_news10", chinese=True),
    "clinc150": DataSet("clinc150"),
    "gnad_de": DataSet("gnad_de", english=False),
}
COLUMNS = {
    "wine_reviews": "country,province,points,price",
    "imdb_genre": "rank,title,director,actors,year,runtime,rating,votes,revenue,metascore",
}
NO_CLASS = "oos"  # CLINC150's label for messages that have none
FIRST_DAY_SECONDS, SECONDS = 200, 360
WITHHELD, PRECISION = 3, 0.9
DRAWS, DRAWN, STRANGERS = 100, 500, 100
SETFIT_TEMPLATE, SETFIT_COPIES = "This sentence is {}", 2  # as SetFit's own recipe for no labels has them


@dataclass(frozen=True)
class Case:
    folder: Path
    arguments: argparse.Namespace

    def rows(self, name: str, split: str) -> list[Row]:
        return read_rows(self.arguments.data / name / f"{split}.jsonl")

    def file(self, name: str, rows: list[Row], keys: str = "text,label") -> Path:
        """With those columns alone: others, such as ids, give the answer away."""
        return write_rows(self.folder / f"{name}.jsonl", [{key: row[key] for key in keys.split(",")} for row in rows])

    def auto(self, **flags: Any) -> Any:
        flags |= {"checkpoints": self.folder / "run", "time_limit": self.arguments.time_limit}
        words = [f"--{name}={value}" for name, value in flags.items()]
        (self.folder / "metrics.json").write_text(
            run([sys.executable, "-m", "ernie", "auto", *words], PYTHONPATH=str(CHECKOUT))
        )
        return ernie.load(self.folder / "run" / "best")


def share(marks: list[bool]) -> list[float]:
    """With its 95% interval."""
    return [round(one, 4) for one in (sum(marks) / len(marks), *wilson(sum(marks), len(marks)))] if marks else []


def accuracy(rows: list[Row], labels: list[str]) -> dict[str, Any]:
    return {"accuracy": share([row["label"] == label for row, label in zip(rows, labels, strict=True)])}


def first_day(case: Case, name: str, per_class: int) -> tuple[list[str], list[Row], list[Row]]:
    """The names, the labelled rows and the test rows."""
    names = sorted({row["label"] for row in case.rows(name, "train")})
    labelled = replace(NAMED[name], per_class=per_class).train_rows(case.arguments.data)
    return names, labelled, [row for row in case.rows(name, "test") if row["label"] != NO_CLASS]


def from_names(name: str, per_class: int, case: Case) -> dict[str, Any]:
    names, labelled, test = first_day(case, name, per_class)
    flags = {
        "label_names": case.file("names", [{"label": one} for one in names], "label"),
        "unlabelled_set": case.file("pool", case.rows(name, "train"), "text"),
    }
    model = case.auto(**flags, **({"train_set": case.file("train", labelled)} if labelled else {}))
    return accuracy(test, [one["label"] for one in model.predict([row["text"] for row in test])])


def nearest_name(name: str, case: Case) -> dict[str, Any]:
    """By the cosine of a name's vector and that of a document's first two segments."""
    names, _, test = first_day(case, name, 0)
    encoder, output = encoder_for(NAMED[name]), case.folder / "vectors.npy"
    texts = case.file("texts", [*({"text": name_as_words(one)} for one in names), *test], "text")
    ernie.embed(
        model=encoder, input=texts, output=output, text_prefix=PREFIXES.get(encoder), max_seq_len=128, max_segments=2
    )
    vectors = np.load(output)
    of_names, of_rows = np.split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), [len(names)])
    return accuracy(test, [names[best] for best in (of_rows @ of_names.T).argmax(1)])


def setfit(name: str, per_class: int, case: Case) -> dict[str, Any]:
    names, labelled, test = first_day(case, name, per_class)
    named = [{"text": SETFIT_TEMPLATE.format(name_as_words(one)), "label": one} for one in names] * SETFIT_COPIES
    write_job(case.folder, NAMED[name], named + labelled, test, case.arguments.time_limit)
    settings = json.loads((case.folder / "job.json").read_text())  # a name's copies are all that its class may have
    settings["folds"] = [row // len(names) % SETFIT_COPIES for row in range(len(named))]
    settings["folds"] += [row % SETFIT_COPIES for row in range(len(labelled))]
    (case.folder / "job.json").write_text(json.dumps(settings))
    run_other("setfit", NAMED[name], case.folder, case.arguments)
    return accuracy(test, [one["label"] for one in read_rows(case.folder / "predictions.jsonl")])


def scope(name: str, case: Case) -> dict[str, Any]:
    """The strangers are CLINC150's own, or the documents of a few classes that training never sees."""
    train, test = case.rows(name, "train"), case.rows(name, "test")
    strange = {NO_CLASS}
    if not any(row["label"] == NO_CLASS for row in test):
        strange = set(random.Random(0).sample(sorted({row["label"] for row in train}), WITHHELD))
    model = case.auto(train_set=case.file("train", [row for row in train if row["label"] not in strange]))
    answers = [
        one | {"text": row["text"]} for row, one in zip(test, model.predict([row["text"] for row in test]), strict=True)
    ]
    familiar, strangers = (
        [one for row, one in zip(test, answers, strict=True) if (row["label"] in strange) == side]
        for side in (False, True)
    )

    def has_drifted(draw: list[Row]) -> bool:
        groups = near_duplicates([Example(0, one["text"], None, None, "") for one in draw])
        return bool(drift_verdict(draw, model.scope, groups)["drifted"])

    found = accuracy([row for row in test if row["label"] not in strange], [one["label"] for one in familiar])
    found |= {"withheld": sorted(strange), "caught": share([not one["in_scope"] for one in strangers])}
    found["marked"] = share([not one["in_scope"] for one in familiar])
    if len(familiar) > 2 * DRAWN:
        generator = random.Random(0)
        for key, count in (("false_alarms", 0), ("alarms", STRANGERS)):
            draws = (
                generator.sample(familiar, DRAWN - count) + generator.sample(strangers, count) for _ in range(DRAWS)
            )
            found[key] = sum(has_drifted(draw) for draw in draws)
    return found


def columns(name: str, case: Case) -> dict[str, Any]:
    keys, test = f"text,{COLUMNS[name]}", case.rows(name, "test")
    model = case.auto(
        train_set=case.file("train", case.rows(name, "train"), f"{keys},label"), feature_columns=COLUMNS[name]
    )
    return accuracy(test, [one["label"] for one in model.predict(read_rows(case.file("test", test, keys)))])


def hierarchy(name: str, case: Case) -> dict[str, Any]:
    """Without the hierarchy, the accepted answers are those that are accepted at the deepest level."""
    train, test = (case.file(split, case.rows(name, split)) for split in ("train", "test"))
    case.auto(train_set=train, hierarchy_separator=" > ", target_precision=PRECISION)
    return {"levels": ernie.evaluate(model=case.folder / "run" / "best", input=test)["levels"]}


CASES: dict[str, Callable[[Case], dict[str, Any]]] = {
    **{f"names_{name}_{count}": partial(from_names, name, count) for count in (0, 2) for name in NAMED},
    **{f"scope_{name}": partial(scope, name) for name in ("clinc150", "fudan_news10")},
    **{f"columns_{name}": partial(columns, name) for name in COLUMNS},
    **{name: partial(hierarchy, name) for name in ("scotus_hierarchy", "duee_hierarchy")},
    **{f"nearest_{name}": partial(nearest_name, name) for name in NAMED},
    **{f"setfit_{name}_{count}": partial(setfit, name, count) for count in (0, 2) for name in NAMED},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the sets' folders")
    parser.add_argument("--output", type=Path, default=Path("output/life_cycle"), help="gets CASE.json")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--time_limit", type=int, help="seconds, for `auto` and SetFit; default: by the case")
    parser.add_argument("--peers", type=Path, default=cache_root() / "peers", help="where the peers are installed")
    given = parser.parse_args()
    for name in given.cases:
        usual = FIRST_DAY_SECONDS if name.startswith(("names", "setfit", "nearest")) else SECONDS
        arguments = argparse.Namespace(**vars(given) | {"time_limit": given.time_limit or usual})
        folder, path = arguments.output / name, arguments.output / f"{name}.json"
        if not path.exists():
            say(f"Running {name}, in {folder}.")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            began, found = time.monotonic(), CASES[name](Case(folder, arguments))
            facts = {
                "time_limit": arguments.time_limit,
                "seconds": round(time.monotonic() - began),
                "hardware": hardware(),
            }
            path.write_text(json.dumps({"case": name, **found, **facts}, ensure_ascii=False) + "\n")
        print(path.read_text(), end="", flush=True)


if __name__ == "__main__":
    main()
