"""Scores `ernie auto --task fields`: its linear learner, its encoder and their blend, its precision target and speed.

python benchmarks/fields.py --data data [--sets NAME...] [--rows COUNT...] [--time_limit SECONDS]

--data holds a folder for each set, with train.jsonl and test.jsonl: id, text, and a key for each field. Every training
row is learnt from, as with --do_val false. The same command keeps what is finished, and prints all that is in --output.
"""

import argparse
import json
import re
import sys
import time
import tracemalloc
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import ernie
from benchmarks.common import hardware, say
from benchmarks.intervals import bootstrap
from benchmarks.suite_sets import Row, read_rows, write_rows
from ernie.automl.budget import Budget
from ernie.automl.data import arrange
from ernie.automl.encoders import E5_SMALL
from ernie.automl.field_problem import FieldProblem
from ernie.automl.search import Search
from ernie.inference.blend import BaseBlend
from ernie.options import TrainOptions
from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.training.run_folder import RunFolder

SETS = ("cuad_fields", "sroie", "duee_fin")
CONTESTANTS = {"baseline": "Baseline", "values": "Linear", "tagger": "Encoder", "blend": "Blend"}
PRECISION, RESPLITS = 0.9, 100
TIMED_SET, TIMED_DOCUMENTS = "cuad_fields", 12


def loose_key(value: object) -> object:
    """Independent of the product's: case, spaces, marks, a number's spelling and the order in a date do not count."""
    text = unicodedata.normalize("NFKC", str(value)).casefold().strip()
    if amount := re.fullmatch(r"(?:rm|\$)? ?-?([\d,]+(?:\.\d+)?)", text):
        return float(amount[1].replace(",", "") or 0)
    if date := re.fullmatch(r"(\d{1,4})[-/.年](\d\d?)[-/.月](\d{1,4})日?", text):
        return tuple(sorted(int(part) % 100 for part in date.groups()))
    return "".join(filter(str.isalnum, text))


def tally(row: Row, answer: Prediction) -> list[int]:
    """Twice the right values, and the true and the given ones. A value is also right if its passage is."""
    right = total = 0
    for name, given in answer["fields"].items():
        true = {loose_key(one) for one in np.atleast_1d(row[name]).tolist() if one not in (None, "")}
        keys = {loose_key(one["text" if loose_key(one.get("text")) in true else "value"]) for one in given}
        right, total = right + len(keys & true), total + len(keys) + len(true)
    return [2 * right, total]


def contestants(search: Search, problem: FieldProblem) -> dict[str, Any]:
    """Alone, the encoder scores the linear learner's proposals, whose own scores then have no weight."""
    found = {"baseline": problem.baseline(), "blend": ernie.load(search.folder.best)}
    members = {name: one.member for name, one in problem.candidates.items()}
    for name, candidate in problem.candidates.items():
        needed = {key: members[key] for key in dict.fromkeys(["values", name])}
        found[name] = replace(problem.blend_of({name: candidate}).blend, members=needed)
    return found


def resplits(task: Fields, examples: list[Example], answers: list[Prediction], chosen_on: int) -> dict[str, float]:
    """The thresholds come from `chosen_on` random documents, and are tried on the others. None was learnt from."""
    generator, held, fields_held, coverage = np.random.default_rng(0), [], [], []
    for _ in range(RESPLITS):
        first, rest = np.split(generator.permutation(len(examples)), [chosen_on])
        own = task.accepting(PRECISION, [examples[at] for at in first], [answers[at] for at in first])
        metrics = own.metrics([examples[at] for at in rest], [own.restated(answers[at]) for at in rest])
        held.append(metrics.get("accepted_precision", 1) >= PRECISION)
        fields_held += [one["accepted_precision"] >= PRECISION for one in metrics["fields"].values() if one["coverage"]]
        coverage.append(metrics["coverage"])
    return {"held": np.mean(held), "held_by_field": np.mean(fields_held or [1]), "coverage": np.mean(coverage)}


def speed(blend: BaseBlend, folder: Path, rows: list[Row]) -> dict[str, float]:
    """Each command with the loading of its model, and then one document against ten end to end."""
    write_rows(texts := folder / "texts.jsonl", [{"text": row["text"]} for row in rows[:TIMED_DOCUMENTS]])
    found = {}
    for command, model, output in (
        (ernie.predict, folder / "best", "timed.jsonl"),
        (ernie.embed, E5_SMALL, "timed.npy"),
    ):
        began = time.perf_counter()
        command(model=model, input=texts, output=folder / output)
        found[f"{command.__name__}_seconds"] = time.perf_counter() - began
    typical = sorted((row["text"] for row in rows), key=len)[3 * len(rows) // 4]
    for times in (1, 10):
        began = time.perf_counter()
        blend.predict([typical * times])
        found[f"seconds_at_{times}"] = time.perf_counter() - began
        tracemalloc.start()
        blend.predict([typical * times])
        found[f"megabytes_at_{times}"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return found


def measure(name: str, count: int, folder: Path, arguments: argparse.Namespace) -> dict[str, Any]:
    budget, options, data = Budget(arguments.time_limit), TrainOptions(), arguments.data / name
    train = list(Fields.read(str(data / "train.jsonl"), options.read_options, True, count or None))
    problem = arrange(Fields, train, options, budget.limit, share=0).problem
    assert isinstance(problem, FieldProblem)
    folder.mkdir(parents=True, exist_ok=True)
    choice = (search := Search(problem, budget, RunFolder(str(folder)))).run()
    result: dict[str, Any] = {
        "set": name,
        "rows": len(train),
        "seconds": budget.spent,
        "hardware": hardware(),
        "f1": {},
    }

    rows, test = read_rows(data / "test.jsonl"), list(Fields.read(str(data / "test.jsonl"), options.read_options, True))
    models, answers = contestants(search, problem), {}
    for contestant, model in models.items():
        answers[contestant] = list(model.stream(test))
        write_rows(folder / f"{contestant}.jsonl", answers[contestant])
        tallies = list(map(tally, rows, answers[contestant]))
        result["f1"][contestant] = [np.divide(*np.sum(tallies, 0)), *bootstrap(tallies)]
    if not count:
        # A run with a precision target keeps the linear learner alone, unless the encoder scored as many documents.
        linear = problem.blend_of({"values": problem.candidates["values"]})
        task = linear.blend.task
        assert isinstance(task, Fields)
        own = problem.answered(task, linear.out_of_fold)
        result |= resplits(task, [*own.examples, *test], [*own.answers, *answers["values"]], len(own.examples))
        result |= speed(models["blend"], folder, rows) if name == TIMED_SET else {}
    return result | {"shares": choice.shares}


def markdown(results: list[dict[str, Any]]) -> str:
    lines = [f"| Set | Rows | {' | '.join(CONTESTANTS.values())} | Seconds |", "|---" * (3 + len(CONTESTANTS)) + "|"]
    for one in results:
        scores = [f"{one['f1'][name][0]:.3f}" if name in one["f1"] else "not run" for name in CONTESTANTS]
        scores[-1] += " ({:.3f} to {:.3f})".format(*one["f1"]["blend"][1:])
        lines.append(f"| `{one['set']}` | {one['rows']:,} | {' | '.join(scores)} | {one['seconds']:.0f} |")
    lines += ["", f"| Set | Resplits in which {PRECISION} held | The same, field by field | Values accepted |"]
    lines.append("|---|---|---|---|")
    lines += [
        "| `{set}` | {held:.0%} | {held_by_field:.0%} | {coverage:.0%} |".format(**one)
        for one in results
        if "held" in one
    ]
    lines += [
        "\npredict: {predict_seconds:.1f} s, embed: {embed_seconds:.1f} s. One document: {seconds_at_1:.1f} s, "
        "{megabytes_at_1:.0f} MB. Ten times as long: {seconds_at_10:.1f} s, {megabytes_at_10:.0f} MB.".format(**one)
        for one in results
        if "embed_seconds" in one
    ]
    return "\n".join([*lines, "", *{one["hardware"] for one in results}])


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data"), help="holds the sets' folders")
    parser.add_argument("--output", type=Path, default=Path("output/fields"), help="gets the runs and the results")
    parser.add_argument("--sets", nargs="*", default=SETS, help="none: only print the tables")
    parser.add_argument("--rows", nargs="+", type=int, default=[0, 30], help="the first training rows; 0 is all")
    parser.add_argument("--time_limit", type=int, default=600, help="seconds")
    arguments = parser.parse_args(words)
    for count in arguments.rows:
        for name in arguments.sets:
            if not (path := arguments.output / f"{name}_{count}.json").exists():
                say(f"Running {path.stem}.")
                path.write_text(json.dumps(measure(name, count, path.with_suffix(""), arguments)))
    print(markdown([json.loads(path.read_text()) for path in sorted(arguments.output.glob("*.json"))]))


if __name__ == "__main__":
    main()
