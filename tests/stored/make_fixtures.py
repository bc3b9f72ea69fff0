"""Writes tests/fixtures/stored/format_N. Run it once, when a new format is released; never change an old one.

PYTHONPATH=.:tests python tests/stored/make_fixtures.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import ranks
from helpers import FIXTURES, NO_DROPOUT
from toys import toy_flags

import ernie
from ernie.models.loading import FORMAT_VERSION
from ernie.tasks import TASKS

TARGET = FIXTURES / "stored" / f"format_{FORMAT_VERSION}"
SHAPE = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "initializer_range": 0.3}
SETTINGS = NO_DROPOUT | {"epoch": 2, "max_seq_len": 16, "max_train_examples": 16, "max_eval_examples": 3}


def keep(model, data, name):
    shutil.copytree(model, TARGET / "models" / name / "model")
    folder = TARGET / "models" / name
    (folder / "input.jsonl").write_text("".join(data.read_text().splitlines(keepends=True)[:3]))
    ernie.predict(model=folder / "model", input=folder / "input.jsonl", output=folder / "answers.jsonl")


with tempfile.TemporaryDirectory() as name:
    scratch = Path(name)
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
        flags["vocab_path"] = Path(shutil.copy(flags["vocab_path"], folder))
        metrics = ernie.train(**flags | {"checkpoints": scratch / architecture})
        ranks.train(flags | {"faults": {"stop_after": 1}})
        (folder / "run/.lock").unlink(missing_ok=True)
        relative = {key: value.name if isinstance(value, Path) else value for key, value in flags.items()}
        (folder / "expected.json").write_text(json.dumps({"flags": relative, "metrics": metrics}, indent=1))
