"""What any release stored opens in this one."""

import importlib
import json
import pickle
import shutil
from operator import attrgetter
from pathlib import Path

import pytest
import ranks
from helpers import FIXTURES, events
from toys import assert_alike, read_lines

import ernie


def stored(kind, holding=""):
    folders = sorted(path for path in (FIXTURES / "stored").glob(f"format_*/{kind}/*") if (path / holding).exists())
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: f"{folder.parents[1].name}-{folder.name}")


def assert_answers(model, folder, name, tmp_path, tolerance=1e-4, **flags):
    ernie.predict(model=model, input=folder / "input.jsonl", output=tmp_path / name, **flags)
    assert_alike(read_lines(tmp_path / name), read_lines(folder / name), tolerance)


def holdout_of(run):
    return [row["id"] for row in read_lines(Path(run) / "dev_predictions.jsonl")]


@stored("models")
def test_a_stored_model_gives_its_stored_answers(folder, tmp_path):
    assert_answers(folder / "model", folder, "answers.jsonl", tmp_path)


@stored("models", holding="explained.jsonl")
def test_a_stored_model_gives_its_stored_evidence(folder, tmp_path):
    assert_answers(folder / "model", folder, "explained.jsonl", tmp_path, explain=True)


@stored("estimators")
def test_a_pickled_estimator_gives_its_stored_answers(folder):
    sklearn = pytest.importorskip("sklearn")
    expected = json.loads((folder / "expected.json").read_text())
    try:
        estimator = pickle.loads((folder / "estimator.pickle").read_bytes())
    except Exception as error:
        # A name of ours that has gone is our fault under any version.
        if sklearn.__version__ == expected["scikit-learn"] or "ernie" in str(error):
            raise
        pytest.skip(f"pickled with scikit-learn {expected['scikit-learn']}: {error}")
    assert estimator.predict(expected["texts"]).tolist() == expected["labels"]
    assert_alike(estimator.predict_proba(expected["texts"]).tolist(), expected["probabilities"])
    assert_alike(estimator.answers(expected["texts"], explain=True), expected["explained"])


@stored("searches")
def test_a_stored_search_continues_to_its_stored_result(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    expected, finished = json.loads((folder / "expected.json").read_text()), events("run", "stage")
    metrics = ernie.auto(**expected["flags"])
    assert holdout_of("run") == expected["holdout"]
    assert [row["name"] for row in metrics["candidates"]] == list(expected["candidates"])
    scores = {row["name"]: row["score"] for row in metrics["candidates"]}
    kept = [name for name in scores if name == "tfidf" or name in {line["name"] for line in finished}]
    assert_alike([scores[name] for name in kept], [expected["candidates"][name] for name in kept])
    # The stages that were still to come do not learn from the holdout, as those of format 2 did.
    assert_alike(scores, expected["candidates"], 0.06)
    assert_answers("run/best", folder, "answers.jsonl", tmp_path, 0.06)
    names = {line["name"] for line in finished}
    assert names and [line for line in events("run", "stage") if line["name"] in names] == finished
    assert len(events("run", "start")) == 2


@stored("runs")
def test_a_stored_checkpoint_continues_to_its_stored_result(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))
    expected = json.loads((folder / "expected.json").read_text())
    assert_alike(ernie.train(**expected["flags"])["dev"], expected["metrics"]["dev"])
    assert [line["step"] for line in events("run", "start")] == [0, 1]
    if "holdout" in expected:
        assert holdout_of("run") == expected["holdout"]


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


SECOND_NAMES = json.loads((FIXTURES / "stored/format_2/names.json").read_text())
# The workings of `auto`'s four fixed stages. That release's API page did not offer them, and learners replace them.
STAGE_WORKINGS = {
    *(f"ernie.automl.{name}" for name in ("data", "encoders", "frozen", "results", "search", "tuned", "words")),
    *(f"ernie.linear.{name}" for name in ("folds", "vector_heads", "word_learner")),
    "ernie.inference.blend_folder",
    "ernie.training.baselines",
}


def test_the_second_releases_names_are_still_there():
    for module in SECOND_NAMES.keys() - STAGE_WORKINGS:
        for name in SECOND_NAMES[module].split():
            attrgetter(name)(importlib.import_module(module))


def test_a_program_in_the_released_words_runs():
    from ernie.blueprint import Blueprint

    from ernie.weights import load_weights
    from reader.segments import Reading

    folder = FIXTURES / "stored/format_1/models/classification/model"
    model = ernie.load(folder)
    assert isinstance(model.blueprint, Blueprint) and isinstance(model.blueprint.reading, Reading)
    stored = load_weights(folder).tensors["encoder.layers.0.expand.weight"]
    assert (model.engine.network.encoder.layers[0].expand.weight.numpy() == stored).all()
