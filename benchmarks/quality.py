"""Which way of reading gives the best model. Runs the grid in quality_grid.py, and writes its tables.

python benchmarks/quality.py --data data [--only 'tuning/*']...

Stop it at any time: the same command keeps finished trials and resumes the one that was cut short.
The published trials are in quality.jsonl. To measure them again, give a new file as --results.
"""

import argparse
import fnmatch
import hashlib
import json
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.common import CHECKOUT, run_ours, say, train
from benchmarks.quality_grid import STUDIES, Flags, Rows, Study, Trial
from benchmarks.quality_results import Probabilities, Result, Score, add_result, read_results
from benchmarks.quality_tables import tables_of, write_tables
from reader import read_records


def write_split(data: Path, rows: Rows, path: Path) -> None:
    lines = []
    for name, first, end in rows:
        if not (data / name).exists():
            sys.exit(f"{data / name}: no such file. docs/results.md says what --data must hold.")
        records = list(read_records(data / name, limit=end))
        if len(records) < end:
            sys.exit(f"{data / name} has {len(records)} rows, and the grid needs {end}.")
        lines += [json.dumps({"text": record.text, "label": record.label}) + "\n" for record in records[first:]]
    path.write_text("".join(lines))


def read_split(path: Path) -> tuple[list[str], list[int]]:
    records = list(read_records(path))
    return [record.text for record in records], [int(record.label or "") for record in records]


def run_tfidf(train_set: Path, scored: list[Path]) -> list[Probabilities]:
    """Logistic regression on 1- and 2-grams, with its strength chosen on dev."""
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    texts, labels = read_split(train_set)
    features = vectorizer.fit_transform(texts)
    models = [LogisticRegression(C=strength, solver="liblinear").fit(features, labels) for strength in (1, 10, 100)]
    held_out = [(vectorizer.transform(texts), labels) for texts, labels in map(read_split, scored)]
    best = models[np.argmax([model.score(*held_out[0]) for model in models])]
    return [{"whole": best.predict_proba(rows)[:, 1].tolist()} for rows, _ in held_out]


def run_encoder(train_set: Path, scored: list[Path], flags: Flags) -> list[Probabilities]:
    """The run sees no dev set, so what is scored is the model of its last step."""
    folder = train_set.with_name("run")
    train(folder, overwrite=False, train_set=train_set, **flags)
    return run_ours([CHECKOUT / "benchmarks/runners/ours_scores.py", folder / "best", *scored])


def run(data: Path, folder: Path, study: Study, trial: Trial, seed: int) -> Result:
    folder.mkdir(parents=True, exist_ok=True)
    for split, rows in study.splits.items():
        write_split(data, rows, folder / f"{split}.jsonl")
    train_set, *scored = (folder / f"{split}.jsonl" for split in study.splits)
    if trial.flags is None:
        found = run_tfidf(train_set, scored)
    else:
        found = run_encoder(train_set, scored, study.flags | trial.flags | {"random_seed": seed})
    result: Result = {}
    for path, ways in zip(scored, found, strict=True):
        _, labels = read_split(path)
        result[path.stem] = {way: Score.of(probabilities, labels) for way, probabilities in ways.items()}
    return result


def key_of(study: Study, trial: Trial, seed: int) -> str:
    """It ends in a digest of the rows and flags, so that an edited trial runs again."""
    settings = json.dumps([study.splits, study.flags, trial.flags], sort_keys=True)
    return f"{study.name}/{trial.name}/{seed}-{hashlib.sha256(settings.encode()).hexdigest()[:6]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds movie_reviews/ and imdb/")
    parser.add_argument("--only", action="append", help="a pattern for STUDY/TRIAL/SEED; the default is all")
    parser.add_argument("--work", type=Path, default=Path("output/quality"), help="where the trials train")
    parser.add_argument("--results", type=Path, default=CHECKOUT / "benchmarks/quality.jsonl", help="finished trials")
    parser.add_argument("--page", type=Path, default=CHECKOUT / "docs/results.md", help="where the tables go")
    arguments = parser.parse_args()

    grid = {f"{s.name}/{t.name}/{seed}": (s, t, seed) for s in STUDIES for t in s.trials for seed in t.seeds}
    for pattern in arguments.only or ["*"]:
        if not (names := fnmatch.filter(grid, pattern)):
            parser.error(f"--only {pattern} matches none of: {', '.join(grid)}")
        for name in names:
            if (key := key_of(*grid[name])) not in read_results(arguments.results):
                say(f"Running {name}.")
                add_result(arguments.results, key, run(arguments.data, arguments.work / key, *grid[name]))
                shutil.rmtree(arguments.work / key)

    results = read_results(arguments.results)
    for study in STUDIES:
        keys = [[key_of(study, trial, seed) for seed in trial.seeds] for trial in study.trials]
        tables = tables_of(study, [[results[key] for key in seeds if key in results] for seeds in keys])
        print(*tables.values(), sep="\n\n", end="\n\n")
        if all(key in results for seeds in keys for key in seeds):
            write_tables(arguments.page, tables)
        else:
            say(f"{study.name} is not finished, so {arguments.page} keeps its tables.")


if __name__ == "__main__":
    main()
