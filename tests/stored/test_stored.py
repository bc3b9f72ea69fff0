"""What any release stored opens in this one."""

import importlib
import json
import shutil
from operator import attrgetter

import pytest
import ranks
from helpers import FIXTURES, events
from toys import assert_alike

import ernie


def stored(kind):
    folders = sorted((FIXTURES / "stored").glob(f"format_*/{kind}/*"))
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: f"{folder.parents[1].name}-{folder.name}")


@stored("models")
def test_a_stored_model_gives_its_stored_answers(folder, tmp_path):
    ernie.predict(model=folder / "model", input=folder / "input.jsonl", output=tmp_path / "answers.jsonl")
    found, expected = ((path / "answers.jsonl").read_text().splitlines() for path in (tmp_path, folder))
    assert_alike(list(map(json.loads, found)), list(map(json.loads, expected)))


@stored("runs")
def test_a_stored_checkpoint_continues_to_its_stored_result(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    expected = json.loads((folder / "expected.json").read_text())
    assert_alike(ernie.train(**expected["flags"])["dev"], expected["metrics"]["dev"])
    assert [line["step"] for line in events("run", "start")] == [0, 1]


@stored("runs")
def test_a_stored_checkpoint_keeps_its_defaults_in_another_folder_too(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    expected = json.loads((folder / "expected.json").read_text())
    flags = expected["flags"] | {"init_checkpoint": "run/step_1", "checkpoints": "other"}
    assert ranks.train(flags | {"faults": {"stop_after": 2}}) == {"exit_status": 143}
    assert_alike(ernie.train(**flags)["dev"], expected["metrics"]["dev"])


RELEASED_NAMES = json.loads((FIXTURES / "stored/format_1/names.json").read_text())


@pytest.mark.parametrize("module", RELEASED_NAMES)
def test_every_released_name_is_still_there(module):
    found = importlib.import_module(module)
    for name in RELEASED_NAMES[module].split():
        attrgetter(name)(found)


def test_a_program_in_the_released_words_runs():
    from ernie.blueprint import Blueprint

    from ernie.weights import load_weights
    from reader.segments import Reading

    folder = FIXTURES / "stored/format_1/models/classification/model"
    model = ernie.load(folder)
    assert isinstance(model.blueprint, Blueprint) and isinstance(model.blueprint.reading, Reading)
    stored = load_weights(folder).tensors["encoder.layers.0.expand.weight"]
    assert (model.engine.network.encoder.layers[0].expand.weight.numpy() == stored).all()
