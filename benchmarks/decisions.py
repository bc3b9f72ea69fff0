"""Whether --target_precision holds, `audit` finds wrong labels and `suggest` saves labels. Prints JSON.

python benchmarks/decisions.py --data data [MEASURE]...

--data holds the sets of benchmarks/suite.py, and imdb_label_errors. It calls only what a user can. `precision` and
`suggestions` fit many models, so they use a time limit that leaves no time for an encoder.
"""

import argparse
import json
import random
import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

import ernie
from benchmarks.common import RUNNERS, run_for_json
from benchmarks.intervals import student
from benchmarks.peers import peer_python
from benchmarks.suite_sets import SETS, Row, read_rows, write_rows
from reader.storage import cache_root

Result = dict[str, Any]

WORDS_ONLY_SECONDS = 7.5  # under 8, `ernie auto` opens no encoder
PRECISIONS = (0.9, 0.95)
FLIPPED, TOP = 0.05, 0.065


def fitted(rows: list[Row], **settings: Any) -> Any:
    classifier = ernie.DocumentClassifier(time_limit=WORDS_ONLY_SECONDS, **settings)
    return classifier.fit([row["text"] for row in rows], [str(row["label"]) for row in rows])


def answered(classifier: Any, rows: list[Row]) -> tuple[list[Row], np.ndarray]:
    """Its answers for those rows, and which of them are right."""
    answers = classifier.answers([row["text"] for row in rows])
    return answers, np.array([answer["label"] == str(row["label"]) for answer, row in zip(answers, rows, strict=True)])


def precision(arguments: argparse.Namespace) -> Result:
    """Half of the documents train and choose the threshold. The other half are new.

    A resplit that accepts nothing keeps the promise for free, so it is counted apart from those where it held.
    """
    result = {}
    for name, target in product(("imdb_1000", "scotus_hierarchy"), PRECISIONS):
        rows = SETS[name].train_rows(arguments.data) + SETS[name].test_rows(arguments.data)
        coverages, precisions = [], []
        for seed in range(arguments.resplits):
            shuffled, half = random.Random(seed).sample(rows, len(rows)), len(rows) // 2
            answers, right = answered(fitted(shuffled[:half], target_precision=target), shuffled[half:])
            accepted = np.array([answer["accepted"] for answer in answers])
            coverages.append(accepted.mean())
            if accepted.any():
                precisions.append(float(right[accepted].mean()))
        result[f"{name} {target}"] = {
            "held": sum(one >= target for one in precisions),
            "missed": sum(one < target for one in precisions),
            "accepted_nothing": arguments.resplits - len(precisions),
            "lowest_precision": min(precisions, default=None),
            "coverage": float(np.mean(coverages)),
        }
    return result


def numbered(rows: list[Row]) -> list[Row]:
    """With a row's index as its id, since a set's own ids can give the label away."""
    return [{"id": index, "text": row["text"], "label": row["label"]} for index, row in enumerate(rows)]


def written_ids(path: Path) -> list[int]:
    """Commands give an id back as text."""
    return [int(row["id"]) for row in read_rows(path)]


def audited(rows: list[Row], arguments: argparse.Namespace, folder: Path) -> list[int]:
    """The rows' indices, the most doubtful label first."""
    path = write_rows(folder / "rows.jsonl", numbered(rows))
    ernie.audit(train_set=path, output=folder / "audit.jsonl", time_limit=arguments.time_limit)
    return written_ids(folder / "audit.jsonl")


def flips(arguments: argparse.Namespace) -> Result:
    """The share of randomly flipped labels that are in the top of the audit."""
    result = {}
    for name in ("fudan_news10", "thucnews"):
        rows, generator = SETS[name].train_rows(arguments.data), random.Random(0)
        labels, flipped = {row["label"] for row in rows}, generator.sample(range(len(rows)), round(FLIPPED * len(rows)))
        for index in flipped:
            rows[index]["label"] = generator.choice(sorted(labels - {rows[index]["label"]}))
        with tempfile.TemporaryDirectory() as folder:
            top = audited(rows, arguments, Path(folder))[: int(TOP * len(rows))]
        result[name] = len(set(top) & set(flipped)) / len(flipped)
    return result


def label_errors(arguments: argparse.Namespace) -> Result:
    """The errors that crowd workers confirmed, among the first 100 and 500 of ours and of cleanlab's.

    Each ranks with its own model. The workers saw only reviews that cleanlab had flagged, which favours its method.
    """
    rows = [row for path in sorted((arguments.data / "imdb_label_errors").glob("*.jsonl")) for row in read_rows(path)]
    with tempfile.TemporaryDirectory() as folder:
        found = audited(rows, arguments, Path(folder))
        python = peer_python("cleanlab", arguments.peers)
        orders = run_for_json([python, RUNNERS / "cleanlab_ranks.py", Path(folder, "rows.jsonl")])
    wrong = np.array([row["verdict"] == "wrong" for row in rows])
    orders = {"ours": found, **orders}
    counts = {name: [int(wrong[order[:top]].sum()) for top in (100, 500)] for name, order in orders.items()}
    return {"documents": len(rows), "errors": int(wrong.sum()), **counts}


def suggested_rows(classifier: Any, labelled: list[Row], unlabelled: list[Row], count: int) -> list[Row]:
    """Those of `unlabelled` that `ernie suggest` picks without seeing their labels."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        classifier.save(folder / "model")
        ernie.suggest(
            model=folder / "model",
            input=write_rows(folder / "input.jsonl", [{"id": row["id"], "text": row["text"]} for row in unlabelled]),
            train_set=write_rows(folder / "labelled.jsonl", labelled),
            count=count,
            output=str(folder / "picked.jsonl"),
        )
        picked = set(written_ids(folder / "picked.jsonl"))
    if len(picked) != count:
        sys.exit(
            f"`suggest` found {len(picked)} of {count} rows, so the numbers of labels would differ. Lower --rounds."
        )
    return [row for row in unlabelled if row["id"] in picked]


def labelling_loop(pool: list[Row], test: list[Row], count: int, rounds: int) -> list[tuple[float, float]]:
    """Test accuracy after each round, with random rows and with suggested ones. Both start from the pool's first."""
    labelled, accuracies = pool[:count], []
    classifier = fitted(labelled)
    for _ in range(rounds):
        taken = {row["id"] for row in labelled}
        labelled += suggested_rows(classifier, labelled, [row for row in pool if row["id"] not in taken], count)
        classifier, rival = fitted(labelled), fitted(pool[: len(labelled)])
        accuracies.append((answered(rival, test)[1].mean(), answered(classifier, test)[1].mean()))
    return accuracies


def compared(accuracies: np.ndarray) -> Result:
    """From [seeds, 2]: random, then suggested. The interval is over seeds, which share one test set."""
    at_random, suggested = accuracies.T
    gains = suggested - at_random
    return {"random": at_random.mean(), "suggested": suggested.mean(), "gain": gains.mean(), "interval": student(gains)}


def suggestions(arguments: argparse.Namespace) -> Result:
    """The accuracy of both ways of picking at equal numbers of labels, and the 95% interval of their difference."""
    result = {}
    for name, count in (("fudan_news10", 60), ("thucnews", 40)):
        train, test = numbered(SETS[name].train_rows(arguments.data)), SETS[name].test_rows(arguments.data)
        pools = (random.Random(seed).sample(train, len(train)) for seed in range(arguments.seeds))
        curves = np.array([labelling_loop(pool, test, count, arguments.rounds) for pool in pools])  # [seeds, rounds, 2]
        by_size = {f"{count * (done + 2)} labels": compared(curves[:, done]) for done in range(arguments.rounds)}
        result[name] = by_size | {"mean over rounds": compared(curves.mean(1))}
    return result


MEASURES = {measure.__name__: measure for measure in (precision, flips, label_errors, suggestions)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the sets' folders")
    parser.add_argument("--time_limit", type=float, default=60, help="seconds, for each of three runs of `audit`")
    parser.add_argument("--resplits", type=int, default=10, help="of each set, for `precision`")
    parser.add_argument("--seeds", type=int, default=5, help="labelling loops on each set, for `suggestions`")
    parser.add_argument("--rounds", type=int, default=3, help="of picking rows, in each of those loops")
    parser.add_argument("--peers", type=Path, default=cache_root() / "peers", help="where the peers are installed")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - MEASURES.keys():
        parser.error(f"no such measure: {', '.join(unknown)}")
    if min(arguments.resplits, arguments.rounds) < 1 or arguments.seeds < 2:
        parser.error("--resplits and --rounds must be at least 1, and an interval takes at least 2 --seeds")
    for name in arguments.measures or MEASURES:
        print(json.dumps({name: MEASURES[name](arguments)}), flush=True)


if __name__ == "__main__":
    main()
