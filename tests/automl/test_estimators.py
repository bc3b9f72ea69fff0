import sys
from types import ModuleType

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import probabilities, python
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from toys import topics, write_lines

import ernie
from ernie.runtime import logs

ROWS = topics(45, signal=0.7)
TEXTS, NUMBERS = [row["text"] for row in ROWS], [n % 3 for n in range(45)]


def quick(**parameters):
    """Too short a limit for an encoder."""
    return ernie.DocumentClassifier(time_limit=2, **parameters)


def test_clone_pipeline_cross_validation_and_grid_search():
    model = quick(random_seed=3)
    assert is_classifier(model) and clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        model.predict(TEXTS)
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), model)
    assert cross_val_score(pipeline, TEXTS, NUMBERS, cv=3, scoring="roc_auc_ovr").min() > 0.95
    search = GridSearchCV(model, {"class_weights": ["0=0", None]}, cv=2).fit(TEXTS, NUMBERS)
    assert search.best_params_ == {"class_weights": None} and search.score(TEXTS, NUMBERS) == 1


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series, lambda values: pd.DataFrame({"a": values})])
@pytest.mark.parametrize("names", [(10, 2, -1), ("b", "10", "A"), (True, False, False), (1.0, 3.0, 2.0)])
def test_labels_come_back_in_their_own_type(column, names):
    labels = [names[n] for n in NUMBERS]
    model = quick().fit(column(TEXTS), column(labels))
    found = model.predict(column(TEXTS)).tolist()
    assert found == labels and type(found[0]) is type(names[0]) and model.classes_.tolist() == sorted(set(names))


def test_several_labels_come_back_as_lists_or_as_a_matrix():
    lists = [[["x"], ["x", "y"], []][n] for n in NUMBERS]
    assert quick().fit(TEXTS, lists).predict(TEXTS) == lists
    frame = pd.DataFrame({"y": [n == 1 for n in NUMBERS], "x": [n < 2 for n in NUMBERS]}).astype(int)
    model = quick().fit(TEXTS, frame)
    assert (model.predict(TEXTS) == frame.to_numpy()).all() and model.classes_.tolist() == ["y", "x"]


@pytest.mark.parametrize(
    ("texts", "labels", "expected"),
    [
        (TEXTS, NUMBERS[1:], "45 texts and 44 labels"),
        (TEXTS, pd.Series([None, *NUMBERS[1:]]), r"y\[0\]: the label is missing"),
        ([*TEXTS[1:], None], NUMBERS, r"texts\[44\]: expected a text"),
        (TEXTS, np.linspace(0, 1, 45), "continuous"),
        ("one text", [1], "not one text"),
    ],
)
def test_bad_input_is_named(texts, labels, expected):
    with pytest.raises(ValueError, match=expected):
        quick().fit(texts, labels)


def test_a_fit_that_raises_leaves_the_earlier_model_whole():
    model = quick().fit(TEXTS, NUMBERS)
    expected = model.predict_proba(TEXTS)
    with pytest.raises(ValueError, match="4 different documents"):
        model.fit(TEXTS[:2], ["x", "y"])
    assert model.classes_.tolist() == [0, 1, 2] and (model.predict_proba(TEXTS) == expected).all()


def test_several_labels_have_a_score_and_a_tag():
    lists = [[["x"], ["x", "y"], ["y"]][n] for n in NUMBERS]
    model = quick().fit(TEXTS, lists)
    assert model.score(TEXTS, lists) == 1 and model.score(TEXTS[:2], [["x"], ["x"]], sample_weight=[3, 1]) == 0.75
    matrix = np.array([["x" in own, "y" in own] for own in lists], int)
    assert cross_val_score(quick(), TEXTS, matrix, cv=2, scoring="roc_auc", error_score="raise").min() > 0.95
    assert not hasattr(BaseEstimator, "__sklearn_tags__") or model.__sklearn_tags__().classifier_tags.multi_label


def test_sample_weights_decide_between_rows_that_disagree():
    texts = [row["text"] for row in topics(80, 1, signal=0.5)]
    for heavy in (0, 1):
        model = quick().fit(texts, [0, 1] * 40, sample_weight=[9 if n % 2 == heavy else 1 for n in range(80)])
        assert model.predict_proba(["w5 w6 w7 w8"])[0, heavy] > 0.75
    assert quick().fit(TEXTS, NUMBERS, sample_weight=[n != 2 for n in NUMBERS]).predict_proba(TEXTS)[:, 2].max() == 0


def test_groups_stay_together_in_the_estimators_folds():
    rows = topics(200, 25, signal=0.6)
    texts, groups = [row["text"] for row in rows], [row["label"] for row in rows]
    labels = [int(name[1:]) % 2 for name in groups]
    assert quick().fit(texts, labels).candidates_[-1]["score"] > 0.95
    assert quick().fit(texts, labels, groups=groups).candidates_[-1]["score"] < 0.7


def test_a_frames_columns_are_taken_by_name():
    frame = pd.DataFrame({"title": TEXTS, "body": ["w100 w101"] * 45})
    model = quick().fit(frame, NUMBERS)
    assert model.feature_names_in_.tolist() == ["title", "body"] and model.score(frame[["body", "title"]], NUMBERS) == 1
    with pytest.raises(ValueError, match="lacks the column 'body'"):
        model.predict(frame[["title"]])


def test_a_model_with_an_encoder_survives_joblib_and_saves_as_a_folder(encoder, tmp_path, monkeypatch):
    for name in ("MIN_SHARE", "MIN_EXPENSIVE_SHARE", "MIN_GAIN"):
        monkeypatch.setattr(f"ernie.linear.stacking.{name}", -np.inf)
    monkeypatch.setattr("ernie.automl.learners.tuned.FOLDS", 2)
    model = ernie.DocumentClassifier(encoder, target_precision=0.5).fit(TEXTS, NUMBERS)
    expected = model.predict_proba(TEXTS)
    joblib.dump(model, tmp_path / "model.joblib")
    copy = joblib.load(tmp_path / "model.joblib")
    np.testing.assert_allclose(copy.predict_proba(TEXTS), expected)
    copy.save(tmp_path / "saved")
    answers = ernie.load(tmp_path / "saved").predict(TEXTS)
    np.testing.assert_allclose(probabilities(answers), expected)
    assert (tmp_path / "saved/frozen").is_dir() and any(answer["accepted"] for answer in answers)
    with pytest.raises(ernie.InputError, match="something other than a model"):
        copy.save(tmp_path)


def test_the_embedder_gives_embeds_vectors_in_a_pipeline(encoder, tmp_path):
    ernie.embed(model=encoder, input=write_lines(tmp_path / "a.jsonl", ROWS), output=tmp_path / "a.npy")
    embedder = ernie.DocumentEmbedder(model=encoder)
    np.testing.assert_allclose(embedder.fit_transform(pl.Series(TEXTS)), np.load(tmp_path / "a.npy"), atol=1e-6)
    pipeline = make_pipeline(clone(embedder), LogisticRegression())
    assert cross_val_score(pipeline, pd.Series(TEXTS), NUMBERS, cv=2).min() > 0.9
    joblib.dump(pipeline.fit(TEXTS, NUMBERS), tmp_path / "pipeline.joblib")
    assert joblib.load(tmp_path / "pipeline.joblib").score(TEXTS, NUMBERS) == 1


GUEST = """
import logging, os, signal, sys, ernie
from toys import topics
def state():
    loggers = [logging.getLogger(name) for name in (None, "ernie", "reader", "tokenization")]
    return [(list(one.handlers), one.level, one.propagate) for one in loggers], signal.getsignal(signal.SIGINT)
heard, rows = [], topics(24)
signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
before = state()
texts, labels = ([row[key] for row in rows] for key in ("text", "label"))
ernie.DocumentClassifier(sys.argv[1], verbose=True).fit(texts, labels).predict(texts)
ernie.DocumentEmbedder(sys.argv[1]).fit_transform(texts)
signal.raise_signal(signal.SIGTERM)
assert state() == before and heard
"""


@pytest.mark.slow
def test_the_callers_files_signals_and_logging_stay_as_they_were(encoder, tmp_path):
    folders = {"TMPDIR": str(tmp_path), "ERNIE_CACHE": str(tmp_path)}
    done = python("-c", GUEST, encoder, cwd=tmp_path, env=folders)
    assert done.returncode == 0 and "after the stage tuned" in done.stderr, done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_train_takes_a_frame_as_it_takes_the_file(frame, encoder, tmp_path):
    path, flags = write_lines(tmp_path / "a.jsonl", ROWS), {"model": encoder, "max_steps": 2}
    expected = ernie.train(**flags, train_set=path, dev_set=path, checkpoints=tmp_path / "a")
    assert ernie.train(**flags, train_set=frame(ROWS), dev_set=frame(ROWS), checkpoints=tmp_path / "b") == expected


def test_a_notebook_gets_a_bar_though_its_stream_is_no_terminal(monkeypatch, capsys):
    assert logs.new_bar(True).disable
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    with logs.new_bar(True, total=2) as bar:
        bar.update(2)
    assert "2/2" in capsys.readouterr().err
