"""Marking the documents that are unlike the training ones."""

import json
import random

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from toys import topics, write_lines

import ernie
from ernie.linear import familiarity
from ernie.linear.familiarity import ClassVectors

UNLIKE = ["xqzt vbnm plkj", "...", "12345", "Wie geht es Ihnen heute?", "今天天气很好"]


def trained(folder, rows, **flags):
    metrics = ernie.auto(train_set=write_lines(folder / "train.jsonl", rows), checkpoints=folder / "run", **flags)
    return ernie.load(folder / "run"), metrics


def marked(model, rows):
    return np.mean([not answer["in_scope"] for answer in model.predict([row["text"] for row in rows])])


def of_classes(rows, wanted):
    return [row for row in rows if int(row["label"][1:]) in wanted]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = of_classes(topics(1200, 8, signal=0.5), range(6))
    return trained(tmp_path_factory.mktemp("scope"), rows, time_limit=7, target_precision=0.9)[0]


def test_familiar_documents_are_marked_at_the_rate_and_withheld_classes_far_more(model):
    new = topics(1600, 8, seed=1, signal=0.5)
    scores = [one["scope_score"] for one in model.predict([row["text"] for row in of_classes(new, range(6))])]
    assert 0.02 < marked(model, of_classes(new, range(6))) < 0.075 and abs(np.mean(scores) - 0.5) < 0.06
    assert marked(model, of_classes(new, (6, 7))) > 0.9


def test_gibberish_and_other_languages_are_never_accepted(model):
    answers = model.predict(UNLIKE)
    assert [(one["accepted"], one["in_scope"], one["scope_score"]) for one in answers] == [(False, False, 0)] * 5
    assert list(answers[0]) == ["id", "label", "probabilities", "accepted", "in_scope", "scope_score"]


def test_a_small_file_still_marks_gibberish(tmp_path):
    model, _ = trained(tmp_path, topics(12, length=60), time_limit=7)
    assert marked(model, [{"text": text} for text in UNLIKE]) == 1 and marked(model, topics(50, 3, 1, 60)) < 0.1


def test_pairs_of_gibberish_are_marked(tmp_path):
    rows = [row | {"text_b": other["text"]} for row, other in zip(topics(60), topics(60, seed=1), strict=True)]
    model, _ = trained(tmp_path, rows, time_limit=7)
    assert not any(one["in_scope"] for one in model.predict([(text, text) for text in UNLIKE]))


def test_a_rate_of_zero_turns_it_off_and_a_regression_says_that_it_has_none(tmp_path, caplog):
    model, _ = trained(tmp_path, topics(30), time_limit=7, out_of_scope_rate=0)
    assert list(model.predict(["w5"])[0]) == ["id", "label", "probabilities"]
    numbers = [row | {"label": n / 7} for n, row in enumerate(topics(30))]
    model, _ = trained(tmp_path, numbers, time_limit=7, out_of_scope_rate=0.1, overwrite=True)
    assert model.scope is None and "no effect for regression: --out_of_scope_rate" in caplog.text


def test_examples_of_no_class_catch_strangers_that_resemble_a_class(tmp_path):
    def look_alikes(seed):
        generator = random.Random(seed)
        texts = (f"{row['text']} w{generator.randrange(60, 62)} w63 w63 w63 w63" for row in topics(60, seed=seed))
        return [{"id": f"o{n}", "text": text, "label": "None of these"} for n, text in enumerate(texts)]

    without, _ = trained(tmp_path, topics(300), time_limit=7)
    model, _ = trained(tmp_path, topics(300) + look_alikes(1), time_limit=7, overwrite=True)
    assert marked(model, look_alikes(2)) > max(0.7, marked(without, look_alikes(2)) + 0.3)
    assert marked(model, topics(300, seed=3)) < 0.1


@pytest.mark.slow
def test_an_export_judges_by_the_same_vectors(encoder, tmp_path, monkeypatch):
    pytest.importorskip("paddle2onnx")
    for limit in ("MIN_SHARE", "MIN_EXPENSIVE_SHARE", "MIN_GAIN"):
        monkeypatch.setattr(f"ernie.linear.stacking.{limit}", -np.inf)
    monkeypatch.setattr("ernie.automl.learners.tuned.MIN_DOCUMENTS", 1000)
    model, _ = trained(tmp_path, topics(60), model=encoder)
    ernie.export(model=tmp_path / "run/best", output=tmp_path / "export")
    texts = [row["text"] for row in topics(20, 5, seed=1)]
    ours, exported = (
        [one["scope_score"] for one in own.predict(texts)] for own in (model, ernie.load(tmp_path / "export"))
    )
    assert model.scope.vector_member == "frozen" and len(set(ours)) > 5 and exported == pytest.approx(ours, abs=0.03)


def test_a_damaged_scope_is_refused(tmp_path):
    trained(tmp_path, topics(30), time_limit=7)
    description = json.loads((path := tmp_path / "run/best/config.json").read_text())
    path.write_text(json.dumps(description | {"scope": description["scope"] | {"vector_member": "gone"}}))
    with pytest.raises(ernie.InputError, match="damaged"):
        ernie.load(tmp_path / "run")


def test_nearness_is_scipys_cosine_and_mahalanobis_distance(monkeypatch):
    monkeypatch.setattr(familiarity, "SHRINKAGE", 0)
    generator, classes = np.random.default_rng(0), np.arange(90) % 3
    vectors, new = generator.normal(size=(90, 4)) * [1, 2, 3, 4] + classes[:, None], generator.normal(size=(5, 4))
    means, centre = np.array([vectors[classes == one].mean(0) for one in range(3)]), vectors.mean(0)
    inverse = np.linalg.inv(np.cov((vectors - means[classes]).T, bias=True))
    expected = (
        1 - cdist(new - centre, means - centre, "cosine").min(1),
        -cdist(new, means, "mahalanobis", VI=inverse).min(1),
    )
    np.testing.assert_allclose(ClassVectors.fit(vectors, np.eye(3)[classes]).nearness(new).T, expected, atol=1e-4)
