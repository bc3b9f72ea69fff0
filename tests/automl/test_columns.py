"""--feature_columns, from the training file to the answers."""

import json
import logging
import pickle
import time

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from toys import write_lines

import ernie
from ernie.analysis.printing import format_report
from ernie.automl import search
from ernie.automl.budget import Budget
from ernie.automl.data import arrange
from ernie.automl.learners import LEARNERS
from ernie.automl.learners import columns as learners
from ernie.automl.options import AutoOptions
from ernie.automl.stages import StageResult
from ernie.automl.training_file import check_cells, read_training_file
from ernie.inference.members import Batch
from ernie.linear.column_model import fit_linear
from ernie.linear.folds import Supervision
from ernie.linear.forest import Forest
from ernie.options import LoadOptions
from tokenization.errors import InputError

COLUMNS = "price,region,day,title"
OWN = [learners.LinearColumns(), learners.ColumnTrees()]


@pytest.fixture(autouse=True, scope="module")
def quick_learners():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "LEARNERS", [LEARNERS[0], *OWN])
        patch.setattr(learners, "TREES", 10)
        yield


def orders(count, seed=0, label=lambda price, region: "large" if price > 1000 else "small"):
    """The texts say nothing."""
    generator, rows = np.random.default_rng(seed), []
    for index in range(count):
        price, region = float(generator.uniform(0, 2000)), str(generator.choice(["north", "south"]))
        text, title = (" ".join(f"w{word}" for word in generator.integers(300, size=size)) for size in (8, 3))
        cells = {"price": f"${price:,.2f}", "region": region, "day": f"{13 + index % 15}/03/2021", "title": title}
        rows.append({"id": f"o{index}", "text": text, **cells, "label": label(price, region)})
    return rows


def problem_of(rows, folder, share=0):
    options = AutoOptions(train_set=str(write_lines(folder / "train.jsonl", rows)), feature_columns=COLUMNS)
    return arrange(*read_training_file(options.for_training), options.for_training, 1e6, share)


def auto(rows, folder, **flags):
    train = write_lines(folder / "train.jsonl", rows)
    return ernie.auto(train_set=train, checkpoints=folder / "run", **{"feature_columns": COLUMNS} | flags)


@pytest.fixture(scope="module")
def model(tmp_path_factory, quick_learners):
    auto(orders(150), folder := tmp_path_factory.mktemp("columns"))
    return folder / "run/best"


def test_files_rows_frames_and_an_export_get_the_same_right_answers(model, tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(rows := orders(40, 1))
    frame.to_csv(path := tmp_path / "new.csv", index=False)
    assert ernie.evaluate(model=model, input=path)["accuracy"] >= 0.9
    ernie.export(model=model, output=tmp_path / "export")
    ernie.predict(model=tmp_path / "export", input=path, output=tmp_path / "answers.jsonl")
    written = list(map(json.loads, (tmp_path / "answers.jsonl").read_text().splitlines()))
    loaded = ernie.load(model)
    assert loaded.predict(rows) == loaded.predict(frame) == written
    assert loaded.predict(rows[:1], explain=True)[0]["label"] == written[0]["label"]
    ernie.suggest(model=model, input=frame.drop(columns="label"), output=tmp_path / "next.jsonl", count=3)
    assert len((tmp_path / "next.jsonl").read_text().splitlines()) == 3


def test_empty_and_unseen_cells_are_answered_and_other_spellings_alike(model):
    row = {"text": "w1", "price": 1900, "region": "west", "day": None, "title": ""}
    plain, typed, empty = ernie.load(model).predict([row, row | {"price": "$1,900"}, row | {"price": "n/a"}])
    assert plain["label"] == "large" and plain["probabilities"] == typed["probabilities"]
    assert np.isfinite(empty["probabilities"]["large"]) and empty["probabilities"] != plain["probabilities"]


def test_a_missing_column_and_a_cell_of_another_type_are_named(model, tmp_path):
    loaded, rows = ernie.load(model), orders(3)
    lacking, mistyped = [{"text": "w1", "price": 1, "day": "", "title": ""}], [rows[0], rows[1] | {"price": "low"}]
    for given, message in ((["w1"], "'price', 'region'"), (lacking, "'region'"), (mistyped, r"rows\[1\].*'price'")):
        with pytest.raises(InputError, match=message):
            loaded.predict(given)
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/a.txt").write_text("w1")
    files = [write_lines(tmp_path / f"{at}.jsonl", own) for at, own in enumerate((lacking, mistyped))]
    for path, message in ((tmp_path / "inbox", "'price'"), (files[0], "'region'"), (files[1], "line 2.*'low'")):
        with pytest.raises(InputError, match=message):
            ernie.predict(model=model, input=path, output=tmp_path / "answers.jsonl")
    assert ernie.evaluate(model=model, input=files[1], skip_bad_rows=True)["documents"] == 1
    training = problem_of(orders(10), tmp_path).problem.examples
    with pytest.raises(InputError, match="'low'"):
        check_cells([loaded.example_of(mistyped[1], 0)], training)


@pytest.mark.parametrize(
    ("label", "metric"),
    [
        (lambda price, region: price + 500 * (region == "north"), "pearson"),
        (lambda price, region: [region, *["large"] * (price > 1000)], "micro_f1"),
        (lambda price, region: str((price > 1000) == (region == "north")), "accuracy"),  # only trees can learn it
    ],
)
def test_each_task_learns_from_columns(label, metric, tmp_path):
    auto(orders(300, label=label), tmp_path, feature_columns="price,region")
    new = write_lines(tmp_path / "new.jsonl", orders(60, 1, label))
    assert ernie.evaluate(model=tmp_path / "run", input=new)[metric] > 0.85


def test_fields_refuse_the_flag(tmp_path):
    with pytest.raises(InputError, match="--feature_columns"):
        auto(orders(5), tmp_path, task="fields")


@pytest.mark.parametrize("learner", OWN)
def test_random_labels_give_chance_though_rows_recur_and_a_saved_member_answers_as_it_did(learner, tmp_path):
    generator = np.random.default_rng(0)
    rows = orders(80, label=lambda *_: str(generator.integers(2)))
    data = problem_of([row | {"day": f"2021-03-0{day}"} for row in rows for day in (1, 2, 3)], tmp_path, 0.2)
    problem = data.problem
    assert len(problem) + len(data.holdout) == 240  # they are no copies
    assert not {one.text for one in problem.examples} & {one.text for one in data.holdout}
    (result := learner.learn(problem, Budget(1e6))).write(tmp_path)
    assert not result.notes
    for name, stored in StageResult.read(tmp_path, LoadOptions()).candidates.items():
        assert np.mean(stored.out_of_fold.argmax(1) == problem.targets.argmax(1)) < 0.7
        expected = result.candidates[name].member.decision_function(Batch(data.holdout))
        np.testing.assert_allclose(stored.member.decision_function(Batch(data.holdout[3:4])), expected[3:4], atol=1e-5)


def test_the_linear_learner_stops_tuning_in_time(tmp_path, monkeypatch):
    problem, clock = problem_of(orders(40), tmp_path).problem, [0.0]

    def slow_fit(*arguments):
        clock[0] += 1
        return fit_linear(*arguments)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(learners, "fit_linear", slow_fit)
    assert "columns" in OWN[0].learn(problem, budget := Budget(8)).candidates and budget.spent <= 8


def test_the_solver_and_the_stored_trees_agree_with_scikit_learn(tmp_path):
    generator, task = np.random.default_rng(0), problem_of(orders(10), tmp_path).problem.task
    features = generator.normal(size=(400, 4)).astype(np.float32)
    labels = (features[:, 0] + generator.normal(size=400) > 0).astype(int)
    targets = np.eye(2, dtype=np.float32)[labels]
    fit = fit_linear(task, sparse.csr_matrix(features), Supervision.of_independent(targets), 2.0)
    expected = LogisticRegression(C=1.0).fit(features, labels).predict_proba(features)  # one vector for two classes
    np.testing.assert_allclose(task.expected(features @ fit.weights + fit.bias), expected, atol=0.01)
    forest = RandomForestRegressor(5, random_state=0).fit(features[:200], targets[:200])
    np.testing.assert_allclose(Forest.of_fitted(forest).predict(features), forest.predict(features), atol=1e-6)


def test_check_and_auto_name_what_helps_and_what_gives_the_label_away(tmp_path, caplog):
    generator = np.random.default_rng(0)
    rows = orders(300, label=lambda price, _: "large" if price + generator.normal(0, 500) > 1000 else "small")
    rows = [row | {"paid": "2021-04-01" if row["label"] == "large" else ""} for row in rows]
    report = ernie.check(write_lines(tmp_path / "all.jsonl", rows))
    found = report["baseline"]["columns"]
    assert [one["column"] for one in found if one["helps"]] == ["price"] and len(found) == 5
    assert [one["column"] for one in found if one["gives_label_away"]] == ["paid"]
    assert "--feature_columns price." in (text := format_report(report, {})) and "'paid' gives the label" in text
    with caplog.at_level(logging.INFO):
        auto(rows, tmp_path, feature_columns="price,paid")
    assert "price (number), paid (date)" in caplog.text and "'paid' gives the label" in caplog.text


def test_the_estimator_takes_a_frame_s_columns_by_name(tmp_path):
    pandas = pytest.importorskip("pandas")
    train, new = (pandas.DataFrame(orders(100, seed)).rename(columns={"text": "note"}) for seed in (0, 1))
    train["day"] = pandas.to_datetime(train["day"], dayfirst=True).mask(train.index % 7 == 0)
    named = {"text_column": "note", "feature_columns": ["price", "day"], "column_types": {"price": "number"}}
    estimator = clone(ernie.DocumentClassifier(**named)).fit(train, train["label"])
    assert pickle.loads(pickle.dumps(estimator)).score(new[["day", "price", "note"]], new["label"]) >= 0.9
    estimator.save(tmp_path / "model")
    assert ernie.load(tmp_path / "model").predict(new) == estimator.answers(new)
    for given in (new.drop(columns="price"), new["note"]):
        with pytest.raises(InputError, match="'price'"):
            estimator.predict(given)
    with pytest.raises(InputError, match="'body' is not among"):
        ernie.DocumentClassifier(text_column="body").fit(train, train["label"])
