"""What any release stored opens in this one."""

import json
import shutil

import pytest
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
    assert_alike(ernie.train(**expected["flags"]), expected["metrics"])
    assert [line["step"] for line in events("run", "start")] == [0, 1]
