"""Scores `ernie auto`, `ernie train`, TF-IDF, fastText and SetFit on the same documents, and prints a table.

python benchmarks/suite.py --data data [--sets NAME...] [--contestants NAME...] [--time_limit SECONDS]

--data holds a folder for each set, with train.jsonl and test.jsonl (text, and label or labels), or with train.txt and
test.txt (tab-separated: label, text_a). A contestant gets the training file alone, and the test texts without labels.
Stop it at any time: the same command keeps what is finished. The table shows all the results in --output.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import ernie
from benchmarks.common import CHECKOUT, MINILM, RUNNERS, hardware, run, run_for_json, say
from benchmarks.peers import peer_python
from benchmarks.suite_scores import accuracy, evidence_scores, label_scores
from benchmarks.suite_sets import SETS, DataSet, Row, read_rows, write_rows
from benchmarks.suite_table import Result, markdown
from reader.storage import cache_root

MULTILINGUAL_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
OURS = ("auto", "train")
OTHERS = {"baseline": "tfidf_svm.py", "fasttext": "fasttext_tuned.py", "setfit": "setfit_minilm.py"}
SINGLE_LABEL_ONLY = ("fasttext", "setfit")  # as their runners are written


def encoder_for(data_set: DataSet) -> str:
    return MULTILINGUAL_MINILM if data_set.chinese else MINILM


def run_ernie(contestant: str, data_set: DataSet, folder: Path, arguments: argparse.Namespace) -> Result:
    def command(*words: Any) -> None:
        run([sys.executable, "-m", "ernie", *words], PYTHONPATH=str(CHECKOUT))

    flags = ["--train_set", folder / "train.jsonl", "--task", data_set.task, "--checkpoints", folder / "run"]
    flags += ["--time_limit", arguments.time_limit] if contestant == "auto" else ["--model", encoder_for(data_set)]
    started = time.time()
    command(contestant, *flags)
    seconds = time.time() - started
    files = ["--input", folder / "test.jsonl", "--output", folder / "predictions.jsonl"]
    command("predict", "--model", folder / "run/best", *files, *(["--explain", "true"] if data_set.marked else []))
    return {"seconds": seconds}


def run_other(contestant: str, data_set: DataSet, folder: Path, arguments: argparse.Namespace) -> Result:
    """Its runner trains, writes predictions.jsonl, and prints its settings and the time when training ended."""
    python = sys.executable if contestant == "baseline" else peer_python(contestant, arguments.peers)
    job = {"chinese": data_set.chinese, "model": encoder_for(data_set), "max_steps": arguments.setfit_steps}
    started = time.time()
    report = run_for_json([python, RUNNERS / OTHERS[contestant], folder, json.dumps(job)])
    return {"seconds": report.pop("trained_at") - started, "settings": report}


def score(data_set: DataSet, rows: list[Row], answers: list[Row]) -> dict[str, float]:
    scores = (label_scores if data_set.task == "multi_label" else accuracy)(rows, answers)
    if data_set.marked and "evidence" in answers[0]:
        tokenizer = ernie.load_tokenizer(encoder_for(data_set))
        scores |= evidence_scores(rows, answers, lambda text: len(tokenizer.tokenize(text)))
    return scores


def measure(name: str, contestant: str, arguments: argparse.Namespace) -> None:
    limits = {"auto": f"_{arguments.time_limit}s", "setfit": f"_{arguments.setfit_steps}_steps"}
    data_set, column = SETS[name], contestant + limits.get(contestant, "")
    folder, path = arguments.output / name / column, arguments.output / name / f"{column}.json"
    if path.exists() or (contestant in SINGLE_LABEL_ONLY and data_set.task == "multi_label"):
        return
    say(f"Running {column} on {name}, in {folder}.")
    train, test = data_set.train_rows(arguments.data), data_set.test_rows(arguments.data)
    shutil.rmtree(folder, ignore_errors=True)  # a run that carried on would seem faster than it is
    folder.mkdir(parents=True)
    write_rows(folder / "train.jsonl", train)
    write_rows(folder / "test.jsonl", [{"text": row["text"]} for row in test])
    result = {"set": name, "contestant": column, "train_documents": len(train), "test_documents": len(test)}
    result |= (run_ernie if contestant in OURS else run_other)(contestant, data_set, folder, arguments)
    result |= {"scores": score(data_set, test, read_rows(folder / "predictions.jsonl")), "hardware": hardware()}
    (folder / "result").write_text(json.dumps(result, indent=2) + "\n")
    (folder / "result").replace(path)  # whole or absent


def main(words: list[str] | None = None) -> None:
    everyone = [*OTHERS, *OURS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the sets' folders")
    parser.add_argument("--output", type=Path, default=Path("output/suite"), help="gets SET/CONTESTANT.json")
    parser.add_argument("--sets", nargs="*", choices=list(SETS), default=list(SETS), help="none: only print the table")
    parser.add_argument("--contestants", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--time_limit", type=int, default=600, help="seconds, for `auto`")
    parser.add_argument("--setfit_steps", type=int, default=20, help="of 16 pairs each")
    parser.add_argument("--peers", type=Path, default=cache_root() / "peers", help="where the peers are installed")
    arguments = parser.parse_args(words)
    for contestant in arguments.contestants:
        for name in arguments.sets:
            measure(name, contestant, arguments)
    if not (results := [json.loads(path.read_text()) for path in arguments.output.glob("*/*.json")]):
        sys.exit(f"{arguments.output} has no results. {' and '.join(SINGLE_LABEL_ONLY)} take single-label sets only.")
    print(markdown(results))


if __name__ == "__main__":
    main()
