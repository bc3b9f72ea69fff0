"""--hierarchy_separator: labels that are paths."""

import csv

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import accuracy_score
from toys import read_lines, topics, write_lines

import ernie
from ernie.options import TrainOptions
from ernie.tasks import Example, labelling
from ernie.tasks.classification import Classification

# Different depths, a label that is a parent too, and one name under two parents.
LABELS = ["A", "A > x", "A > y > deep", "A > y > deeper", "B > x", "B > z", "C"]
TASK = Classification(LABELS, "mean", False, hierarchy_separator=" > ")


def simulated(count, seed, task=TASK):
    """Examples, and calibrated answers that tell parents apart better than children."""
    generator, tops = np.random.default_rng(seed), ["ABC".index(label[0]) for label in LABELS]
    logits = 6 * generator.normal(size=(count, 3))[:, tops] + 3 * generator.normal(size=(count, len(LABELS)))
    labels = (logits + generator.gumbel(size=logits.shape)).argmax(1)
    return [Example(0, "x", None, LABELS[n], "") for n in labels], list(map(task.prediction, logits))


def is_under(label, node):
    return f"{label} > ".startswith(f"{node} > ")


def assert_consistent(answer):
    parts, path = answer["label"].split(" > "), answer["path"]
    assert [step["label"] for step in path] == [" > ".join(parts[: n + 1]) for n in range(len(parts))]
    for key in ("probability", "accepted"):
        assert [step[key] for step in path] == sorted((step[key] for step in path), reverse=True)
    assert answer["accepted"] == path[-1]["accepted"] or (answer["label"] == "A" and not answer["accepted"])
    for step in path:
        below = sum(chance for label, chance in answer["probabilities"].items() if is_under(label, step["label"]))
        assert step["probability"] == pytest.approx(below)


@pytest.fixture(scope="module")
def decided():
    return TASK.accepting(0.9, *simulated(3000, 0))


def test_paths_are_consistent_and_the_target_holds_at_each_level(decided):
    examples, answers = simulated(4000, 1, decided)
    for answer in answers:
        assert_consistent(answer)
    metrics = decided.metrics(examples, answers)
    assert metrics["accepted_precision"] >= 0.9 and metrics["levels"][0]["coverage"] > 1.1 * metrics["coverage"]
    for level, scores in enumerate(metrics["levels"]):
        pairs = zip(examples, answers, strict=True)
        steps = [(one.label, own["path"][level]) for one, own in pairs if own["path"][level:]]
        right = [is_under(label, step["label"]) for label, step in steps if step["accepted"]]
        assert scores["accepted_precision"] == pytest.approx(np.mean(right)) and np.mean(right) >= 0.9
        assert scores["coverage"] == len(right) / len(steps)
        assert scores["coverage"] == pytest.approx(decided.acceptance["levels"][level]["coverage"], abs=0.06)
    tops = [one.label[0] for one in examples], [one["label"][0] for one in answers]
    assert metrics["levels"][0]["accuracy"] == pytest.approx(accuracy_score(*tops))


def test_easy_labels_at_the_top_do_not_hide_a_level_that_misses_the_target():
    task = Classification(["A > x", "A > y", "C"], "mean", False, hierarchy_separator=" > ")
    examples = [Example(0, "x", None, label, "") for label in ["C"] * 900 + ["A > x", "A > y"] * 50]
    answers = [task.prediction(np.array([0, 0, 5.0]))] * 900 + [task.prediction(np.array([6.0, 0, 0]))] * 100
    answer = task.accepting(0.9, examples, answers).restated(answers[-1])
    assert [step["accepted"] for step in answer["path"]] == [True, False] and not answer["accepted"]
    assert list(answer) == ["label", "probabilities", "accepted", "path"]


def test_random_labels_have_no_level_accepted():
    task = TASK.accepting(0.9, simulated(1000, 0)[0], simulated(1000, 1)[1])
    assert not any(step["accepted"] for answer in simulated(200, 2, task)[1] for step in answer["path"])


def test_no_level_of_an_answer_out_of_scope_is_accepted(decided):
    examples, answers = simulated(50, 1, decided)
    marked = [decided.restated(answer | {"in_scope": False}) for answer in answers]
    assert not any(step["accepted"] for answer in marked for step in answer["path"])
    assert list(marked[0])[-2:] == ["path", "in_scope"]
    assert list(decided.metrics(examples, marked))[-2:] == ["levels", "out_of_scope"]
    examples, answers = simulated(500, 1)
    strangers = [answer | {"in_scope": False} for answer in answers]
    assert TASK.accepting(0.9, examples, strangers).acceptance["levels"][0]["coverage"] == 0


def test_an_abridged_answer_keeps_its_whole_sums(decided, monkeypatch):
    monkeypatch.setattr(labelling, "MAX_WHOLE_LABELS", 2)
    monkeypatch.setattr(labelling, "KEPT_LABELS", 1)
    scores = np.array([0, 1.0, 0, 0, 0, 0, 0])
    answer = decided.restated(TASK.abridged(Example(0, "x", None, "C", ""), TASK.prediction(scores)))
    assert answer["path"][0]["probability"] == pytest.approx(softmax(scores)[:4].sum())


def test_an_unseen_child_is_right_at_its_parents_level_and_any_spacing_is_known():
    examples = [Example(0, "x", None, label, "") for label in ("B > new", "B>x")]
    levels = TASK.metrics(examples, [TASK.prediction(np.eye(7)[4])] * 2)["levels"]
    assert [one["accuracy"] for one in levels] == [1, 0.5, None]


def posed(cells, separator, tmp_path, **flags):
    path = write_lines(tmp_path / "a.jsonl", [{"text": "some words", "label": cell} for cell in cells])
    options = TrainOptions.parse({"hierarchy_separator": separator, **flags})
    examples = list(Classification.read(str(path), options.read_options, True))
    return [one.label for one in examples], Classification.posed_by(examples, options)


@pytest.mark.parametrize(
    ("separator", "cells", "labels", "top"),
    [
        (" > ", ["A>b", "A >  b", " > A > > c >", "D > "], ["A > b", "A > b", "A > c", "D"], "A"),
        (">", ["A > b", "A>b", "A > c"], ["A > b", "A > b", "A > c"], "A"),
        (" > ", ["A>b", "A>c"], None, "A"),
        ("/", ["/Arts/Film", "/Arts", "/News"], None, "/Arts"),
        (" / ", ["TCP/IP / v4", "TCP/IP / v6", "TCP/IP/v6"], ["TCP/IP / v4", "TCP/IP / v6", "TCP/IP / v6"], "TCP/IP"),
        ("|", ["A|B", "A", "B", "B|A"], None, "A"),
        (",", ["A,B", "A", "B", "B, A"], ["A,B", "A", "B", "B,A"], "A"),
        ("##", ["A##b", "A##c"], None, "A"),
    ],
)
def test_separators_as_people_type_them(separator, cells, labels, top, tmp_path):
    found, task = posed(cells, separator, tmp_path)
    assert found == (labels or cells)
    path = task.prediction(np.eye(len(task.labels))[task.labels.index(found[0])])["path"]
    assert [step["label"] for step in path] == [top, found[0]]


@pytest.mark.parametrize(
    ("separator", "cells", "flags", "message"),
    [
        (" > ", ["A/b", "A/c"], {}, "no label has it"),
        (" / ", ["A/b", "A/c"], {}, "no label has it"),
        (" > ", ["A > b", ">"], {}, "line 2.*has no name"),
        ("|", ["A|b", "A|c"], {"label_separator": "|"}, "are both"),
    ],
)
def test_mistakes_are_named(separator, cells, flags, message, tmp_path):
    with pytest.raises(ernie.InputError, match=message):
        posed(cells, separator, tmp_path, **flags)


def test_several_labels_are_refused(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [row | {"label": ["A > x", row["label"]]} for row in topics(12)])
    with pytest.raises(ernie.InputError, match="one label a document"):
        ernie.auto(train_set=path, checkpoints=tmp_path / "run", hierarchy_separator=" > ")


def messages(seed):
    """The words tell "A", "B" and "C" apart, but not the children of "A". Some rows are spaced carelessly."""
    names = {"c0": ["A > x", "A > y", "A>x", "A >y"], "c1": ["B > x"] * 4, "c2": ["C"] * 4}
    rows = topics(180, seed=seed, signal=0.7, length=12)
    return [row | {"label": names[row["label"]][n % 4]} for n, row in enumerate(rows)]


@pytest.mark.parametrize(("command", "more"), [("train", {"epoch": 1}), ("auto", {"time_limit": 3})])
def test_from_training_to_tables(command, more, encoder, tmp_path, caplog):
    train, dev, new = (write_lines(tmp_path / f"{seed}.jsonl", messages(seed)) for seed in range(3))
    run, flags = tmp_path / "run", {"hierarchy_separator": " > ", "target_precision": 0.8, **more}
    metrics = getattr(ernie, command)(model=encoder, train_set=train, dev_set=dev, checkpoints=run, **flags)["dev"]
    assert "at level 1" in caplog.text and "no effect" not in caplog.text
    assert "By level" in (run / "report.html").read_text(encoding="utf-8")
    for scores in (metrics, ernie.evaluate(model=run, input=new)):
        assert scores["levels"][0]["accuracy"] > 0.95 > scores["accuracy"]
        assert scores["levels"][0]["coverage"] > scores["coverage"]
    assert ernie.load(run).task.labels == ["A > x", "A > y", "B > x", "C"]

    ernie.predict(model=run, input=new, output=tmp_path / "found.jsonl", explain=True)
    answers = read_lines(tmp_path / "found.jsonl")
    for answer in answers:
        assert_consistent(answer)
    for top_k in (None, 2):
        ernie.predict(model=run, input=new, output=tmp_path / "found.csv", top_k=top_k)
        with (tmp_path / "found.csv").open(encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        columns = [f"path.{level}.{key}" for level in (1, 2) for key in ("label", "probability", "accepted")]
        assert [name for name in rows[0] if "scope" not in name][-7:] == [*columns, "path.deepest_accepted"]
        for row, answer in zip(rows, answers, strict=True):
            accepted = [step["label"] for step in answer["path"] if step["accepted"]]
            assert row["path.deepest_accepted"] == ["", *accepted][-1]
            assert row["path.2.label"] == ("" if row["label"] == "C" else row["label"])
