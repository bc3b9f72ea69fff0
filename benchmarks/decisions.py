"""Whether --target_precision holds, `audit` finds wrong labels and `suggest` saves labels. Prints JSON.

python benchmarks/decisions.py --data data [MEASURE]...

--data holds the sets of benchmarks/suite.py, and imdb_label_errors.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

import ernie
from benchmarks.common import RUNNERS, run_for_json
from benchmarks.peers import peer_python
from benchmarks.suite_sets import SETS, Row, read_rows, write_rows
from ernie.curation.suggest import HELD, choose_rows, uncertainty
from ernie.linear.terms import Words
from ernie.linear.word_learner import WordLearner
from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.classification import Classification
from reader.storage import cache_root

Result = dict[str, Any]

RESPLITS, SEEDS, ROUNDS = 100, 5, 10
FLIPPED, TOP = 0.05, 0.065


class Pool:
    """A set's training and test documents, and the calibrated TF-IDF model of any of them."""

    def __init__(self, name: str, data: Path) -> None:
        train, test = SETS[name].train_rows(data), SETS[name].test_rows(data)
        self.examples = [Example(n, row["text"], None, str(row["label"]), "") for n, row in enumerate(train + test)]
        self.train, self.test = np.split(np.arange(len(self.examples)), [len(train)])
        self.task, words = Classification.posed_by(self.examples, TrainOptions()), Words.of(self.examples)
        self._learner = WordLearner(self.task, words, self.task.targets(self.examples))
        self._counts, self.labels = words.count("words", words.documents), self._learner.targets.argmax(1)

    def scores(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From learning those rows: their held-out scores, and every document's."""
        learnt = self._learner.blend({"words": self._learner.tfidf({"words": 1}, rows)}, rows)
        vocabulary, weights = learnt.model.parts["words"]
        return learnt.held_out, vocabulary.features(self._counts) @ weights + learnt.model.bias


def precision(arguments: argparse.Namespace) -> Result:
    """Half of the documents train and choose the threshold, as in `ernie auto`. The other half are new."""
    result = {}
    for name in ("imdb_1000", "scotus_hierarchy"):
        pool, found = Pool(name, arguments.data), {0.9: list[Any](), 0.95: list[Any]()}
        task = pool.task
        assert isinstance(task, Classification)
        for seed in range(RESPLITS):
            known, new = np.array_split(np.random.default_rng(seed).permutation(len(pool.examples)), 2)
            held_out, scores = pool.scores(known)
            answers = list(map(task.prediction, held_out))
            confidences, right = task.expected(scores[new]).max(1), scores[new].argmax(1) == pool.labels[new]
            for target, rows in found.items():
                acceptance = task.accepting(target, [pool.examples[row] for row in known], answers).acceptance or {}
                accepted = confidences >= acceptance["thresholds"][0]
                rows.append((right[accepted].sum() >= target * accepted.sum(), accepted.mean(), accepted.any()))
        for target, rows in found.items():
            result[f"{name} {target}"] = dict(zip(("held", "coverage", "accepted_any"), np.mean(rows, 0), strict=True))
    return result


def audited(rows: list[Row], arguments: argparse.Namespace, folder: Path) -> list[Row]:
    path = write_rows(folder / "rows.jsonl", [{"text": row["text"], "label": row["label"]} for row in rows])
    ernie.audit(train_set=path, output=folder / "audit.jsonl", time_limit=arguments.time_limit)
    return read_rows(folder / "audit.jsonl")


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
        result[name] = sum(row["id"] in flipped for row in top) / len(flipped)
    return result


def label_errors(arguments: argparse.Namespace) -> Result:
    """The errors that crowd workers confirmed, among the first 100 and 500 of ours and of cleanlab's."""
    rows = [row for path in sorted((arguments.data / "imdb_label_errors").glob("*.jsonl")) for row in read_rows(path)]
    with tempfile.TemporaryDirectory() as folder:
        found = audited(rows, arguments, Path(folder))
        python = peer_python("cleanlab", arguments.peers)
        orders = run_for_json([python, RUNNERS / "cleanlab_ranks.py", Path(folder, "audit.jsonl")])
    wrong = np.array([row["verdict"] == "wrong" for row in rows])
    orders = {"ours": [row["id"] for row in found], **orders}
    counts = {name: [int(wrong[order[:top]].sum()) for top in (100, 500)] for name, order in orders.items()}
    return {"documents": len(rows), "errors": int(wrong.sum()), **counts}


def labelling_loop(pool: Pool, seed: int, count: int, suggested: bool) -> list[float]:
    """Test accuracy after each round. Both ways start from the same random rows."""
    order = np.random.default_rng(seed).permutation(pool.train)
    known, accuracies = order[:count], []
    for _ in range(ROUNDS):
        scores, rest = pool.scores(known)[1], order[~np.isin(order, known)]
        accuracies.append(float((scores.argmax(1) == pool.labels)[pool.test].mean()))
        if suggested:
            doubts = np.array([uncertainty(pool.task.prediction(row)) for row in scores[rest]])
            held = np.argsort(-doubts)[: HELD * count]
            examples, labelled = ([pool.examples[row] for row in rows] for rows in (rest[held], known))
            rest = rest[held][choose_rows(examples, doubts[held], count, labelled)]
        known = np.append(known, rest[:count])
    return accuracies


def suggestions(arguments: argparse.Namespace) -> Result:
    """How many fewer labels reach the accuracy that random picking ends with, on the mean curves."""
    result = {}
    for name, count in (("fudan_news10", 40), ("thucnews", 25)):
        pool, sizes = Pool(name, arguments.data), count * np.arange(1, ROUNDS + 1)
        plain, ours = (np.mean([labelling_loop(pool, n, count, way) for n in range(SEEDS)], 0) for way in (False, True))
        needed = np.interp(plain[-1], np.maximum.accumulate(ours), sizes)
        result[name] = {
            "labels": int(sizes[-1]),
            "random": plain[-1],
            "suggested": ours[-1],
            "saved": 1 - needed / sizes[-1],
        }
    return result


MEASURES = {measure.__name__: measure for measure in (precision, flips, label_errors, suggestions)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the sets' folders")
    parser.add_argument("--time_limit", type=float, default=300, help="seconds, for `audit`")
    parser.add_argument("--peers", type=Path, default=cache_root() / "peers", help="where the peers are installed")
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.measures) - MEASURES.keys():
        parser.error(f"no such measure: {', '.join(unknown)}")
    for name in arguments.measures or MEASURES:
        print(json.dumps({name: MEASURES[name](arguments)}), flush=True)


if __name__ == "__main__":
    main()
