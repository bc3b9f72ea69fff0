"""What every task owes, with both encoders."""

import json

import pytest
from helpers import NO_DROPOUT, slow_but
from toys import ROWS, assert_alike, toy_flags

import ernie
from ernie.tasks import TASKS
from ernie.weights import read_tensors


def predictions(model, path, folder, **flags):
    ernie.predict(model=model, input=path, output=folder / "answers.jsonl", **flags)
    return [json.loads(line) for line in (folder / "answers.jsonl").read_text().splitlines()]


def test_every_task_has_a_toy():
    assert ROWS.keys() == TASKS.keys()


@pytest.mark.parametrize("task", slow_but("classification", TASKS))
def test_contract(task, architecture, tmp_path):
    steps = {"epoch": 60 if task == "multiple_choice" else 30, "validation_steps": 20, "warmup_proportion": 0}
    flags = toy_flags(task, architecture, tmp_path, **NO_DROPOUT, **steps)
    metrics, run, data = ernie.train(**flags)["dev"], flags["checkpoints"], flags["dev_set"]

    # It overfits, and gradients reached every parameter that takes part.
    assert metrics["masked_accuracy" if task == "pretraining" else TASKS[task].main_metric] >= 0.95
    [checkpoint] = run.glob("step_*")
    stored, moments = (read_tensors(checkpoint / f"{name}.safetensors") for name in ("model", "optimizer"))
    idle = {name for name in stored if architecture == "ernie_doc" and "task" in name}
    zero_in_theory = ("key.bias", "position.bias", "position_norm.bias", "span.bias")
    assert [
        name for name in stored.keys() - idle if not (moments[f"{name}.moment2"].any() or name.endswith(zero_in_theory))
    ] == []
    assert TASKS[task].score_name.lower() in (run / "report.html").read_text().lower()

    # Saving and loading, the batch size and exporting change nothing.
    assert_alike(ernie.evaluate(model=run / "best", input=data), metrics)
    together = predictions(run / "best", data, tmp_path, explain=True)
    assert_alike(predictions(run / "best", data, tmp_path, explain=True, batch_size=1), together)
    assert max(len(answer["segments"]) for answer in together) > 1
    ernie.predict(model=run / "best", input=data, output=tmp_path / "answers.csv")
    assert (tmp_path / "answers.csv").read_text(encoding="utf-8-sig").startswith("id,")
    if architecture == "ernie" and task not in ("classification", "token_labelling", "pretraining"):
        return  # tracing is slow, and the other heads take the same outputs from both encoders
    pytest.importorskip("paddle2onnx")
    runtime = ("onnx", "paddle")[architecture == "ernie"]
    ernie.export(model=run / "best", format=runtime, output=tmp_path / "export")
    assert_alike(predictions(tmp_path / "export", data, tmp_path, explain=True), together)
    assert_alike(ernie.evaluate(model=tmp_path / "export", input=data), metrics)
