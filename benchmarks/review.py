"""A simulated reviewer answers `ernie review` from the true labels, starting from the classes' names alone.

python benchmarks/review.py --data data/fudan_news10 [--runs 20] [--decisions 100]

--data has train.jsonl, whose texts are reviewed, and test.jsonl. The reviewer sits at the page's own desk, without the
browser, and the learner catches up after every few decisions. The encoder reads each text once for all runs. It prints
a line of JSON for each run, and a summary. benchmarks/review_page.py times the page itself.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np

from benchmarks.suite_sets import Row, read_rows, write_rows
from ernie.reviewing.adviser import Adviser, open_embedder
from ernie.reviewing.class_proposer import ClassProposer
from ernie.reviewing.decisions import DecisionFile
from ernie.reviewing.desk import Desk
from ernie.reviewing.material import read_material
from ernie.reviewing.options import NO_ENCODER, ReviewOptions
from ernie.reviewing.quick_learner import Embed
from ernie.tasks import Example

DECISIONS_PER_FIT = 4


def remembering(embed: Embed) -> Embed:
    known: dict[str, np.ndarray] = {}

    def vectors(examples: Sequence[Example]) -> np.ndarray:
        if new := [one for one in examples if one.text not in known]:
            known.update(zip((one.text for one in new), embed(new), strict=True))
        return np.array([known[one.text] for one in examples])

    return vectors


def simulate(options: ReviewOptions, embed: Embed, rows: list[Row], test: list[Row], decisions: int) -> dict[str, Any]:
    material, truth = read_material(options), {row["text"]: row["label"] for row in rows}
    desk = Desk(material, DecisionFile(Path(str(options.output)), material), options.scratch / "skipped.json")
    adviser = Adviser(material, replace(options, encoder=NO_ENCODER))
    proposer = adviser.proposer
    assert isinstance(proposer, ClassProposer)
    proposer.quick.embed = embed

    def catch_up() -> None:
        adviser.learn(desk.progress)
        while adviser.read_on(desk.progress):
            pass
        adviser.learn(desk.progress)
        desk.advice = adviser.advice(desk.progress)

    def accuracy(own: list[Row]) -> float:
        answers = proposer.stream(Example(0, row["text"], None, None, "") for row in own)
        return float(np.mean([one["label"] == row["label"] for one, row in zip(answers, own, strict=True)]))

    catch_up()
    from_names = accuracy(test)
    for turn in range(1, decisions + 1):
        number = desk.next("teach", "reviewer")
        assert number is not None
        desk.decide(number, truth[material.documents[number].text], None)
        if turn % DECISIONS_PER_FIT == 0 or turn == decisions:
            catch_up()
    shown, found = desk.advice.score, accuracy(test)
    assert shown is not None
    return {
        "from_names": from_names,
        "accuracy": found,
        "shown": shown,
        "covered": bool(shown["low"] <= found <= shown["high"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--decisions", type=int, default=100)
    arguments = parser.parse_args()
    rows, test = (read_rows(arguments.data / f"{split}.jsonl") for split in ("train", "test"))
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), []
        texts = write_rows(folder / "texts.jsonl", [{"text": row["text"]} for row in rows])
        names = write_rows(folder / "names.jsonl", [{"label": one} for one in sorted({row["label"] for row in rows})])
        options = ReviewOptions(input=str(texts), label_names=str(names))
        embed = remembering(open_embedder(read_material(options).documents, options))
        for seed in range(arguments.runs):
            own = replace(options, output=str(folder / f"{seed}.jsonl"), random_seed=seed)
            runs.append(simulate(own, embed, rows, test, arguments.decisions))
            print(json.dumps({"seed": seed, **runs[-1]}), flush=True)
    scores = [one["accuracy"] for one in runs]
    summary = {
        "from_names": np.mean([one["from_names"] for one in runs]),
        "mean": np.mean(scores),
        "lowest": min(scores),
    }
    print(json.dumps(summary | {"covered": sum(bool(one["covered"]) for one in runs), "runs": len(runs)}))


if __name__ == "__main__":
    main()
