"""Scores `ernie auto`, `ernie train`, an earlier release and four peers on the same documents, and prints tables.

python benchmarks/suite.py --data data [--sets NAME...] [--contestants NAME...] [--time_limit SECONDS]

--data holds a folder for each set, with train.jsonl and test.jsonl (text, and label or labels), or with train.txt and
test.txt (tab-separated: label, text_a). A contestant gets the training file alone, and the test texts without labels.
`auto_fast` is `auto` with --min_speed at a fifth of the word models' speed, so `auto` must have run before it.
Stop it at any time: the same command keeps what is finished. The table shows all the results in --output, which
several of these commands can share at once if their --sets differ.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import ernie
from benchmarks.common import CHECKOUT, RUNNERS, hardware, run, run_for_json, say
from benchmarks.peers import peer_python
from benchmarks.suite_scores import accuracy, evidence_scores, label_scores, tallies
from benchmarks.suite_sets import SETS, DataSet, Row, read_rows, write_rows
from benchmarks.suite_table import Result, markdown, plot_points
from ernie.automl.encoders import E5_SMALL, MULTILINGUAL, PREFIXES
from ernie.splits import fold_numbers
from reader.storage import atomic_folder, cache_root

OURS = ("auto", "auto_fast", "release", "train")
OTHERS = {  # each one's runner, and the environment of its own that it needs
    "baseline": ("tfidf_svm.py", None),
    "fasttext": ("fasttext_tuned.py", "fasttext"),
    "setfit": ("setfit_timed.py", "setfit"),
    "transformers": ("transformers_timed.py", "setfit"),
}
WITHOUT_LIMIT = ("baseline", "train")
FAST_SHARE = 0.2  # of the word models' speed
METHOD_VERSION = 2  # raise it when results stop being comparable: those of another version are measured again


def encoder_for(data_set: DataSet) -> str:
    """The one that `ernie auto` takes on a CPU."""
    return E5_SMALL if data_set.english and not data_set.chinese else MULTILINGUAL


def write_job(folder: Path, data_set: DataSet, train: list[Row], test: list[Row], time_limit: int) -> None:
    """All that a runner gets to see."""
    write_rows(folder / "train.jsonl", train)
    write_rows(folder / "test.jsonl", [{"text": row["text"]} for row in test])
    encoder = encoder_for(data_set)
    settings = {
        "chinese": data_set.chinese,
        "model": encoder,
        "prefix": PREFIXES.get(encoder, ""),
        "time_limit": time_limit,
        "explain": data_set.marked,
        "folds": fold_numbers([row["text"] for row in train], [row[data_set.label_key] for row in train]).tolist(),
    }
    (folder / "job.json").write_text(json.dumps(settings))


def checkout_of(commit: str, root: Path) -> Path:
    """The code of an earlier release. It runs with the packages that are installed for this one."""
    folder = root / commit
    if not folder.exists():
        with atomic_folder(folder) as draft:
            run(["git", "-C", CHECKOUT, "archive", "--output", draft / "code.tar", commit])
            run(["tar", "-xf", "code.tar"], draft)
    return folder


def run_ernie(contestant: str, data_set: DataSet, folder: Path, arguments: argparse.Namespace) -> Result:
    code = checkout_of(arguments.release, arguments.peers) if contestant == "release" else CHECKOUT
    flags = ["--train_set", folder / "train.jsonl", "--task", data_set.task, "--checkpoints", folder / "run"]
    if contestant == "train":
        encoder = encoder_for(data_set)
        flags = ["train", *flags, "--model", encoder]
        flags += ["--text_prefix", PREFIXES[encoder]] if encoder in PREFIXES else []
    else:
        flags = ["auto", *flags, "--time_limit", arguments.time_limit]
    result = {"min_speed": FAST_SHARE * words_speed(folder.parent)} if contestant == "auto_fast" else {}
    flags += [f"--{name}={value}" for name, value in result.items()]
    started = time.time()
    run([sys.executable, "-m", "ernie", *flags], code, PYTHONPATH=str(code))
    seconds = time.time() - started
    report = run_for_json([sys.executable, RUNNERS / "ernie_predict.py", folder], PYTHONPATH=str(code))
    candidates = json.loads((folder / "run/metrics.json").read_text()).get("candidates", [])
    return result | {"seconds": seconds, "predict_seconds": report["predict_seconds"], "candidates": candidates}


def words_speed(set_folder: Path) -> float:
    """In documents a second, as `auto` timed its word models on that set."""
    for path in sorted(set_folder.glob("auto_[0-9]*s.json")):
        for candidate in (finished(path) or {}).get("candidates", []):
            if candidate["name"] == "words":
                return candidate["documents_per_second"]
    sys.exit(f"{set_folder} has no result of `auto`, which `auto_fast` needs. Name both in --contestants.")


def run_other(contestant: str, data_set: DataSet, folder: Path, arguments: argparse.Namespace) -> Result:
    """Its runner trains, writes predictions.jsonl, and prints its settings and times."""
    runner, environment = OTHERS[contestant]
    python = peer_python(environment, arguments.peers) if environment else sys.executable
    started = time.time()
    report = run_for_json([python, RUNNERS / runner, folder])
    return {"seconds": report.pop("trained_at") - started} | report


def score(data_set: DataSet, rows: list[Row], answers: list[Row]) -> dict[str, float]:
    scores = (label_scores if data_set.task == "multi_label" else accuracy)(rows, answers)
    if data_set.marked and "evidence" in answers[0]:
        tokenizer = ernie.load_tokenizer(encoder_for(data_set))
        scores |= evidence_scores(rows, answers, lambda text: len(tokenizer.tokenize(text)))
    return scores


def finished(path: Path) -> Result | None:
    """The result in that file, if there is one and it was measured by today's method."""
    result = json.loads(path.read_text()) if path.exists() else {}
    return result if result.get("method_version") == METHOD_VERSION else None


def measure(name: str, contestant: str, arguments: argparse.Namespace) -> None:
    data_set = SETS[name]
    column = contestant if contestant in WITHOUT_LIMIT else f"{contestant}_{arguments.time_limit}s"
    folder, path = arguments.output / name / column, arguments.output / name / f"{column}.json"
    if finished(path):
        return
    say(f"Running {column} on {name}, in {folder}.")
    train, test = data_set.train_rows(arguments.data), data_set.test_rows(arguments.data)
    shutil.rmtree(folder, ignore_errors=True)  # a run that carried on would seem faster than it is
    folder.mkdir(parents=True)
    write_job(folder, data_set, train, test, arguments.time_limit)
    result = {"set": name, "contestant": column, "train_documents": len(train), "test_documents": len(test)}
    result |= (run_ernie if contestant in OURS else run_other)(contestant, data_set, folder, arguments)
    answers = read_rows(folder / "predictions.jsonl")
    result |= {"scores": score(data_set, test, answers), "hardware": hardware(), "method_version": METHOD_VERSION}
    (folder / "result").write_text(json.dumps(result | {"tallies": tallies(test, answers)}) + "\n")
    (folder / "result").replace(path)  # whole or absent


def main(words: list[str] | None = None) -> None:
    everyone = [*OTHERS, *OURS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the sets' folders")
    parser.add_argument("--output", type=Path, default=Path("output/suite"), help="gets SET/CONTESTANT.json")
    parser.add_argument("--sets", nargs="*", choices=list(SETS), default=list(SETS), help="none: only print the table")
    parser.add_argument("--contestants", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--time_limit", type=int, default=600, help="seconds, for all but the baseline and `train`")
    parser.add_argument("--peers", type=Path, default=cache_root() / "peers", help="where the peers are installed")
    parser.add_argument("--release", default="e3e0167", help="the commit whose `auto` is the contestant `release`")
    parser.add_argument("--plot", nargs=2, metavar=("SET", "FILE"), help="draws that set's scores against speeds")
    arguments = parser.parse_args(words)
    arguments.output = arguments.output.resolve()
    for contestant in arguments.contestants:
        for name in arguments.sets:
            measure(name, contestant, arguments)
    if not (results := [result for path in arguments.output.glob("*/*.json") if (result := finished(path))]):
        sys.exit(f"{arguments.output} has no results. Name a set with --sets.")
    print(markdown(results))
    if arguments.plot:
        name, picture = arguments.plot
        points = json.dumps(plot_points([result for result in results if result["set"] == name]))
        run([peer_python("matplotlib", arguments.peers), RUNNERS / "speed_plot.py", points, picture])


if __name__ == "__main__":
    main()
