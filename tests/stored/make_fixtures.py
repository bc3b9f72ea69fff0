"""Writes tests/fixtures/stored/format_N with the code of that format's release. Run it once; never change an old one.

PYTHONPATH=RELEASE:RELEASE/tests python tests/stored/make_fixtures.py
"""

import json
import os
import pickle
import random
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import ranks
from helpers import FIXTURES, NO_DROPOUT, VOCABULARY, tiny_flags, words
from toys import read_lines, toy_flags, write_lines

import ernie
from ernie.tasks import TASKS
from ernie.training.signals import Interrupted
from ernie.weights import FORMAT_VERSION

TARGET = Path(__file__).resolve().parents[1] / "fixtures" / "stored" / f"format_{FORMAT_VERSION}"
SHAPE = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "initializer_range": 0.3}
SETTINGS = NO_DROPOUT | {"epoch": 2, "max_seq_len": 16, "max_train_examples": 16, "max_eval_examples": 3}
ONE_LAYER = SHAPE | {"num_hidden_layers": 1, "memory_len": 0}
AMPLE_SECONDS = 100_000  # so that the clock decides nothing


def keep(model, data, name, explained=False):
    shutil.copytree(model, TARGET / "models" / name / "model")
    folder = TARGET / "models" / name
    (folder / "input.jsonl").write_text("".join(data.read_text().splitlines(keepends=True)[:3]))
    flags = {"model": folder / "model", "input": folder / "input.jsonl"}
    ernie.predict(**flags, output=folder / "answers.jsonl")
    if explained:
        ernie.predict(**flags, output=folder / "explained.jsonl", explain=True)


def keep_run(folder, flags, scratch):
    """Stopped after one step, with the metrics of a run that was not stopped."""
    flags["vocab_path"] = Path(shutil.copy(flags["vocab_path"], folder))
    metrics = ernie.train(**flags | {"checkpoints": scratch / folder.name})
    ranks.train(flags | {"faults": {"stop_after": 1}})
    (folder / "run/.lock").unlink(missing_ok=True)
    relative = {key: value.name if isinstance(value, Path) else value for key, value in flags.items()}
    expected = {"flags": relative, "metrics": metrics}
    if flags.get("dev_fraction"):
        expected["holdout"] = holdout_of(scratch / folder.name)
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))


def holdout_of(run):
    return [row["id"] for row in read_lines(run / "dev_predictions.jsonl")]


def write_format_1(scratch):
    for number, task in enumerate(TASKS):
        flags = toy_flags(task, ("ernie_doc", "ernie")[number % 2], scratch, config=SHAPE, **SETTINGS)
        ernie.train(**flags)
        keep(flags["checkpoints"] / "best", flags["dev_set"], task)
    flags = toy_flags("classification", "ernie", scratch, config=SHAPE, **SETTINGS, checkpoints=scratch / "attention")
    ernie.train(**flags, combine="attention")
    keep(scratch / "attention/best", flags["dev_set"], "attention")
    for runtime in ("onnx", "paddle"):
        ernie.export(model=scratch / "regression/best", format=runtime, output=scratch / runtime)
        keep(scratch / runtime, scratch / "regression.jsonl", runtime)

    for architecture in ("ernie_doc", "ernie"):
        folder = TARGET / "runs" / architecture
        folder.mkdir(parents=True)
        flags = toy_flags("classification", architecture, folder, config=SHAPE, **SETTINGS, checkpoints=folder / "run")
        keep_run(folder, flags, scratch)


def topics(count, seed, length=12):
    """Three classes in few different words, which keeps the word models small."""
    generator = random.Random(seed)

    def word(label):
        return words(generator, 1, *((10 + 2 * label, 12 + 2 * label) if generator.random() < 0.35 else (10, 20)))

    return [
        {"id": f"d{seed}-{n}", "text": " ".join(word(n % 3) for _ in range(length)), "label": f"c{n % 3}"}
        for n in range(count)
    ]


def with_copies(rows):
    """Exact copies, near-copies, and a near-copy under another label: each bears on which rows are held out."""
    exact = [row | {"id": f"{row['id']}-copy"} for row in rows[:4]]
    near = [row | {"id": f"{row['id']}-near", "text": f"{row['text']} w19"} for row in rows[2:14]]
    near[-1]["label"] = "c0"
    return random.Random(0).sample(every := rows + exact + near, len(every))


@contextmanager
def every_member_kept():
    with mock.patch.multiple(
        "ernie.linear.stacking", LEAST_SHARE=-np.inf, LEAST_DEAR_SHARE=-np.inf, LEAST_GAIN=-np.inf
    ):
        yield


@contextmanager
def stopped_after(stage):
    from ernie.automl.search import Search

    run_stage = Search._stage

    def stopping(search, name, work):
        findings = run_stage(search, name, work)
        if name == stage:
            raise KeyboardInterrupt
        return findings

    with mock.patch.object(Search, "_stage", stopping), suppress(Interrupted):
        yield


def keep_search(stage, encoder, fresh, scratch):
    """An `auto` run that was stopped after that stage, and what the release makes of it."""
    folder = TARGET / "searches" / f"after_{stage}"
    shutil.copytree(encoder, folder / "encoder")
    shutil.copy(fresh, folder / "input.jsonl")
    write_lines(folder / "train.jsonl", with_copies(topics(48, seed=3, length=20)))
    flags = {"train_set": "train.jsonl", "model": "encoder", "checkpoints": "run", "device": "cpu"}
    flags["time_limit"] = AMPLE_SECONDS
    os.chdir(folder)  # a stage records the encoder's path as it was given
    with stopped_after(stage):
        ernie.auto(**flags)
    (folder / "run/.lock").unlink(missing_ok=True)

    os.chdir(shutil.copytree(folder, scratch / folder.name))
    # With their scores, which are all that shows of a candidate that the blend drops.
    candidates = {row["name"]: row["score"] for row in ernie.auto(**flags)["candidates"]}
    ernie.predict(model="run/best", input="input.jsonl", output=folder / "answers.jsonl")
    expected = {"flags": flags, "holdout": holdout_of(Path("run")), "candidates": candidates}
    (folder / "expected.json").write_text(json.dumps(expected, indent=1))


def keep_estimator(encoder, rows, fresh):
    import sklearn

    folder, texts = TARGET / "estimators" / "classifier", [row["text"] for row in read_lines(fresh)]
    folder.mkdir(parents=True)
    os.chdir(encoder.parent)  # the pickle holds the encoder's path as it was given
    classifier = ernie.DocumentClassifier(encoder.name, AMPLE_SECONDS, device="cpu")
    with every_member_kept():
        classifier.fit([row["text"] for row in rows], [10 * int(row["label"][1]) for row in rows])
    (folder / "estimator.pickle").write_bytes(pickle.dumps(classifier, protocol=4))
    expected = {
        "scikit-learn": sklearn.__version__,
        "texts": texts,
        "labels": classifier.predict(texts).tolist(),
        "probabilities": classifier.predict_proba(texts).tolist(),
        "explained": classifier.answers(texts, explain=True),
    }
    (folder / "expected.json").write_text(json.dumps(expected))


def write_format_2(scratch):
    """Only what format 1 could not hold."""
    train, dev, few, fresh, long, fresh_long = (
        write_lines(scratch / f"topics_{seed}.jsonl", topics(count, seed, length))
        for seed, (count, length) in enumerate([(300, 12), (90, 12), (30, 12), (3, 30), (24, 160), (3, 160)], 10)
    )
    flags = tiny_flags("ernie", (train, dev), scratch, ONE_LAYER, **NO_DROPOUT, epoch=4, learning_rate=0.01)
    ernie.train(**flags | {"checkpoints": scratch / "calibrated"}, target_precision=0.9)
    doubtful = write_lines(scratch / "doubtful.jsonl", [{"id": "mixed", "text": "w10 w12 w14"}, *read_lines(fresh)])
    keep(scratch / "calibrated/best", doubtful, "calibrated", explained=True)
    assert {row["accepted"] for row in read_lines(TARGET / "models/calibrated/answers.jsonl")} == {True, False}
    # It knows the topics, so that its members earn a place in a blend.
    encoder = shutil.copytree(scratch / "calibrated/best", scratch / "encoder")

    flags = toy_flags("multi_label", "ernie", scratch, config=ONE_LAYER, **SETTINGS | {"max_eval_examples": None})
    ernie.train(**flags, combine="max")
    keep(flags["checkpoints"] / "best", flags["dev_set"], "multi_label_max", explained=True)

    flags = {"model": FIXTURES / "families/modernbert", "vocab_path": VOCABULARY, "text_prefix": "w7 ", "epoch": 1}
    ernie.train(**flags, train_set=few, dev_set=dev, max_seq_len=16, device="cpu", checkpoints=scratch / "modernbert")
    keep(scratch / "modernbert/best", fresh, "modernbert", explained=True)

    flags = {"model": encoder, "time_limit": AMPLE_SECONDS, "device": "cpu"}
    with every_member_kept():
        ernie.auto(**flags, train_set=few, checkpoints=scratch / "blend")
        with stopped_after("frozen"):
            ernie.auto(**flags, train_set=long, combine="max", checkpoints=scratch / "passages")
    keep(scratch / "blend/best", fresh, "blend", explained=True)
    keep(scratch / "passages/best", fresh_long, "blend_passages", explained=True)
    ernie.export(model=scratch / "blend/best", output=scratch / "onnx")
    keep(scratch / "onnx", fresh, "blend_onnx", explained=True)
    keep_estimator(encoder, read_lines(few)[:15], fresh)

    folder = TARGET / "runs" / "lora_dev_fraction"
    folder.mkdir(parents=True)
    data = write_lines(folder / "train.jsonl", with_copies(topics(24, seed=2, length=20)))
    flags = tiny_flags("ernie", (data, None), folder, ONE_LAYER, **NO_DROPOUT, epoch=2, dev_fraction=0.3, lora_rank=2)
    keep_run(folder, flags, scratch)
    for stage in ("words", "frozen"):
        keep_search(stage, encoder, fresh, scratch)


if __name__ == "__main__":
    print(f"Writing {TARGET} with {ernie.__file__}")
    with tempfile.TemporaryDirectory() as name:
        {1: write_format_1, 2: write_format_2}[FORMAT_VERSION](Path(name))
