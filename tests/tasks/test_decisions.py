"""Calibration, --target_precision, and labels that a model lacks or gains."""

import csv
import json

import numpy as np
import pytest
from helpers import probabilities, tensors, tiny_flags
from scipy.special import softmax
from scipy.stats import binomtest
from toys import assert_alike, read_lines, topics, write_lines

import ernie
from ernie.tasks import Example, labelling
from ernie.tasks.calibration import NEVER, RISK, cut_for, describe_acceptance, lower_bound
from ernie.tasks.classification import Classification
from ernie.tasks.multi_label import MultiLabel

TASK = Classification(["a", "b", "c"], "mean", False)


def simulated(count, seed, sharpness=1.0):
    """Examples, and answers whose logits are `sharpness` times the true ones."""
    generator = np.random.default_rng(seed)
    logits = 3 * generator.normal(size=(count, 3))
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(1)
    return [Example(0, "x", None, "abc"[n], "") for n in labels], [TASK.prediction(sharpness * row) for row in logits]


@pytest.mark.parametrize("sharpness", [0.3, 4])
def test_the_temperature_undoes_a_wrong_scale(sharpness):
    task, answers = TASK.calibrated(*simulated(3000, 0, sharpness))
    assert task.temperature == pytest.approx(sharpness, rel=0.07)
    np.testing.assert_allclose(probabilities(answers), probabilities(simulated(3000, 0)[1]), atol=0.03)


def test_a_few_right_answers_do_not_make_a_model_certain():
    examples = [Example(0, "x", None, "a", "")] * 4
    _, answers = TASK.calibrated(examples, [TASK.prediction(np.array([1.0, 0, 0]))] * 4)
    assert softmax([1, 0, 0])[0] < answers[0]["probabilities"]["a"] < 0.9


@pytest.mark.parametrize(("right", "count"), [(0, 3), (44, 44), (180, 200)])
def test_the_bound_is_clopper_and_pearsons(right, count):
    expected = binomtest(right, count, alternative="greater").proportion_ci(1 - RISK).low
    assert lower_bound(np.array(right), np.array(count)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("precision", [0.9, 0.95])
def test_the_precision_holds_on_new_answers(precision):
    def drawn(count, generator):
        confidences = generator.beta(4, 0.7, count)
        return confidences, generator.random(count) < confidences

    generator, held, coverages = np.random.default_rng(0), [], []
    for _ in range(100):
        cut, (confidences, right) = cut_for(precision, *drawn(600, generator)), drawn(5000, generator)
        accepted = confidences >= cut.threshold
        held.append(not accepted.any() or right[accepted].mean() >= precision)
        coverages.append(accepted.mean())
    assert np.mean(held) >= 0.93 and np.mean(coverages) > 0.2


def test_too_few_documents_accept_nothing_and_the_number_that_is_named_suffices():
    def acceptance(count):
        return TASK.accepting(0.95, [Example(0, "x", None, "a", "")] * count, [answer] * count).acceptance

    answer = TASK.prediction(np.array([9.0, 0, 0]))
    few = acceptance(20)
    assert few["thresholds"] == [NEVER] and f"about {few['more_labels']} more labels" in describe_acceptance(few, [])
    assert acceptance(20 + few["more_labels"])["coverage"] == 1 and acceptance(15 + few["more_labels"])["coverage"] == 0


def test_each_of_several_labels_has_its_own_decision():
    task = MultiLabel(["sure", "shaky"], "mean", False, [0.5, 0.5])
    examples = [Example(0, "x", None, ["sure", "shaky"][: 1 + n % 2], "") for n in range(100)]
    task = task.accepting(0.9, examples, [task.prediction(np.array([3.0, 3.0]))] * 100)
    assert task.prediction(np.array([3.0, 3.0]))["accepted"] == {"sure": True, "shaky": False}
    assert "'shaky', which are never accepted" in describe_acceptance(task.acceptance, task.labels)


@pytest.fixture
def flags(encoder, tmp_path):
    files = [write_lines(tmp_path / f"{seed}.jsonl", topics(150, seed=seed, signal=0.5)) for seed in (0, 1)]
    return {"model": encoder, "train_set": files[0], "dev_set": files[1], "checkpoints": tmp_path / "run"}


def half_guesswork(seed):
    """Half of the texts say nothing of their label, so accepting every answer gives a precision of about 2/3."""
    return topics(150, seed=seed, signal=0.5) + topics(150, seed=seed + 100, signal=0)


@pytest.mark.parametrize(
    ("command", "task", "more"),
    [
        ("train", "classification", {"epoch": 1}),
        ("train", "multi_label", {"epoch": 1}),
        ("auto", None, {"time_limit": 3}),
    ],
)
def test_a_stored_model_and_its_export_decide_as_the_run_did(command, task, more, flags, tmp_path, caplog):
    for seed, name in enumerate(("train_set", "dev_set")):
        write_lines(flags[name], half_guesswork(seed))
    metrics = getattr(ernie, command)(**flags, **more, task=task, target_precision=0.8)["dev"]
    new = ernie.evaluate(model=tmp_path / "run", input=write_lines(tmp_path / "new.jsonl", half_guesswork(2)))
    for scores in (metrics, new):  # `train` chose its thresholds on the dev set, so only new documents test them
        assert scores["accepted_precision"] >= 0.8 and 0.3 < scores["coverage"] < 0.9
    assert "to be accepted" in caplog.text
    stored = ernie.load(tmp_path / "run").task
    assert command == "auto" or stored.temperature != 1
    models = [tmp_path / "run"]
    if task == "classification" and pytest.importorskip("paddle2onnx"):
        models.append(ernie.export(model=tmp_path / "run", output=tmp_path / "export")["output"])
    for model in models:
        ernie.predict(model=model, input=flags["dev_set"], output=tmp_path / "found.jsonl")
        found, expected = (read_lines(tmp_path / name) for name in ("found.jsonl", "run/dev_predictions.jsonl"))
        np.testing.assert_allclose(probabilities(found), probabilities(expected), atol=1e-4)
        assert sum(one["accepted"] != other["accepted"] for one, other in zip(found, expected, strict=True)) <= 3
    ernie.predict(model=tmp_path / "run", input=flags["dev_set"], output=tmp_path / "found.csv")
    with (tmp_path / "found.csv").open(encoding="utf-8-sig") as file:
        assert all(row["accepted"] for row in csv.DictReader(file))


def test_a_target_needs_held_out_documents(flags):
    with pytest.raises(ernie.InputError, match="--dev_fraction"):
        ernie.train(**flags | {"dev_set": None}, target_precision=0.9)


@pytest.mark.parametrize("task", ["classification", "multi_label"])
def test_a_new_label_is_learnt_and_the_known_ones_keep_their_rows(task, flags, tmp_path):
    ernie.train(**flags, task=task, max_steps=1)
    rows = [row | {"label": row["label"].replace("c3", "added")} for row in topics(80, 4, signal=0.7)]
    path = write_lines(tmp_path / "more.jsonl", [row for row in rows if row["label"] != "c1"])
    ernie.train(model=tmp_path / "run/best", train_set=path, checkpoints=tmp_path / "next", learning_rate=0)
    model = ernie.load(tmp_path / "next")
    assert model.task.labels == ["added", "c0", "c1", "c2"]
    for name in ("head.classifier.weight", "head.classifier.bias"):
        assert (tensors(tmp_path / "next/best")[name][..., 1:] == tensors(tmp_path / "run/best")[name]).all()
    added = probabilities(model.predict([row["text"] for row in rows]))[:, 0]
    assert added[3::4].mean() > 0.6 and added[::4].mean() < 0.3


@pytest.mark.parametrize(("task", "metric"), [("classification", "accuracy"), ("multi_label", "exact_match")])
def test_an_unseen_label_is_a_miss_but_a_misspelt_one_is_an_error(task, metric, flags, tmp_path, caplog):
    rows = topics(20, 4, seed=1, signal=0.9)
    found = ernie.train(**flags | {"dev_set": write_lines(flags["dev_set"], rows)}, task=task, max_steps=1)["dev"]
    assert 0.5 < found[metric] <= 0.75 and "never seen the label(s) 'c3'" in caplog.text
    assert_alike(ernie.evaluate(model=tmp_path / "run", input=flags["dev_set"]), found)
    for labels in (["c0", "C1"], ["x", "y"]):
        write_lines(flags["dev_set"], [{"text": "w5", "label": label} for label in labels])
        with pytest.raises(ernie.InputError, match="unknown label"):
            ernie.evaluate(model=tmp_path / "run", input=flags["dev_set"])


@pytest.mark.parametrize("task", ["classification", "multi_label"])
def test_of_very_many_labels_a_run_keeps_the_likeliest_and_scores_the_same(task, flags, tmp_path, monkeypatch):
    for name, seed in (("train_set", 0), ("dev_set", 1)):
        write_lines(flags[name], topics(120, 30, seed=seed, signal=0.8))
    with monkeypatch.context() as patch:
        patch.setattr(labelling, "MAX_WHOLE_LABELS", 25)
        abridged = ernie.train(**flags, task=task, epoch=1)["dev"]
    assert max(len(one["probabilities"]) for one in read_lines(tmp_path / "run/dev_predictions.jsonl")) < 25
    whole = ernie.evaluate(model=tmp_path / "run", input=flags["dev_set"])
    assert_alike(whole | {"loss": 0}, abridged | {"loss": 0})


def test_a_model_that_has_learnt_nothing_is_called_so_by_eval_and_without_a_dev_set(flags, tmp_path, caplog):
    files = flags["train_set"], None
    ernie.train(**tiny_flags("ernie", files, tmp_path, learning_rate=10, warmup_proportion=0))
    assert "own training documents, the model is no better than a constant answer" in caplog.text
    assert json.loads((tmp_path / "run/metrics.json").read_text()) == {}
    caplog.clear()
    ernie.evaluate(model=tmp_path / "run", input=flags["dev_set"])
    assert "no better than a constant answer" in caplog.text


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_random_labels_are_called_so(task, flags, caplog):
    for name, seed in (("train_set", 0), ("dev_set", 1)):
        write_lines(flags[name], [row | {"label": n % 2} for n, row in enumerate(topics(100, seed=seed, signal=0))])
    ernie.train(**flags, task=task, epoch=1)
    assert "no better than a constant answer" in caplog.messages[-1]
