"""`ernie eval --against`, and the paired interval under it."""

import json
import random

import numpy as np
import pytest
from agreements import FIELDS, agreements
from scipy import stats
from sklearn.metrics import f1_score
from toys import ROWS, topics, toy_flags, write_lines

import ernie
from ernie.cli import main
from ernie.linear.comparison import beside, paired_lead
from ernie.tasks import Example
from ernie.tasks.regression import Regression

MARKUP = "<script>alert(1)</script>"


def lead_in_accuracy(wins, losses, ties, copies=1):
    right = np.repeat([[1, 0], [0, 1], [1, 1]], [wins, losses, ties], 0).repeat(copies, 0)
    tallies = np.stack([right, np.ones_like(right)], -1).astype(float)
    return paired_lead(tallies, lambda total: total[0] / total[1], np.arange(len(right)) // copies)


@pytest.mark.parametrize("counts", [(0, 0, 20), (3, 0, 0), (3, 0, 200), (7, 0, 50), (12, 6, 80), (30, 10, 500)])
def test_the_interval_excludes_zero_where_mcnemars_mid_p_test_rejects(counts):
    wins, losses, _ = counts
    mid_p = stats.binom.sf(wins, wins + losses, 0.5) + stats.binom.pmf(wins, wins + losses, 0.5) / 2
    lead = lead_in_accuracy(*counts)
    assert (lead["low"] > 0) == (mid_p < 0.025) and lead["high"] - lead["low"] > 2 / (sum(counts) + 2)


def test_copies_do_not_narrow_the_interval():
    assert lead_in_accuracy(4, 1, 30, copies=20) == pytest.approx(lead_in_accuracy(4, 1, 30))


def test_equally_good_regressions_seldom_get_a_verdict():
    generator, task, verdicts = np.random.default_rng(0), Regression("mean"), 0
    for _ in range(100):
        gold = generator.normal(size=12)
        examples = [Example(n, "x", None, str(value), "") for n, value in enumerate(gold)]
        sides = [(task, [{"value": value} for value in gold + generator.normal(size=12)]) for _ in range(2)]
        lead = beside(*sides, examples)["lead"]
        verdicts += not lead["low"] <= 0 <= lead["high"]
    assert verdicts <= 6


@pytest.fixture(scope="module")
def models(fit, tmp_path_factory):
    """The old one lacks a label, spells another otherwise, and reads another column."""
    rows, test = (
        [row | {"label": row["label"].replace("c3", MARKUP)} for row in topics(count, 4, seed, signal=0.25)]
        for seed, count in enumerate((160, 200))
    )
    old = [{"body": row["text"], "label": row["label"].replace("c1", "C1")} for row in rows if row["label"] != MARKUP]
    test = [row | {"body": row["text"][:50]} for row in test]
    path = write_lines(tmp_path_factory.mktemp("against") / "test.jsonl", test)
    return fit(rows, text_column="text"), fit(old, text_column="body"), path, test


def test_it_scores_both_as_scikit_learn_does_though_their_labels_and_columns_differ(models, tmp_path, capsys):
    new, old, path, rows = models
    flags = ["--model", new, "--against", old, "--input", path, "--report", tmp_path / "page.html"]
    assert main(["eval", *map(str, flags)]) == 0
    metrics = json.loads(capsys.readouterr().out)
    found, gold = metrics.pop("against"), np.array([row["label"] for row in rows])
    assert metrics == ernie.evaluate(model=new, input=path)
    ours, theirs = (
        np.array([one["label"].lower() for one in ernie.load(model).predict([row[column] for row in rows])])
        for model, column in ((new, "text"), (old, "body"))
    )
    assert found["lead"]["value"] == pytest.approx(np.mean(ours == gold) - np.mean(theirs == gold))
    assert list(found)[:3] == ["lead", "verdict", "labels"] and found["verdict"] == "better"
    assert (found["only_new"], found["only_old"], set(found["labels"])) == ([MARKUP], [], set(gold))
    for name, own in found["labels"].items():
        expected = [f1_score(gold == name, side == name) for side in (ours, theirs)]
        assert [own["new"], own["old"]] == pytest.approx(expected)
    shared = [np.mean((side == gold)[gold != MARKUP]) for side in (ours, theirs)]
    assert [found["shared"]["new"], found["shared"]["old"]] == pytest.approx(shared)
    page = (tmp_path / "page.html").read_text()
    assert "The new model is better" in page and "&lt;script" in page and "<script" not in page


def test_no_verdict_rests_on_a_few_documents_or_on_their_copies(models, tmp_path):
    new, old, path, rows = models
    few = write_lines(tmp_path / "few.jsonl", [row | {"id": None} for row in rows if row["label"] == MARKUP][:8] * 30)
    found = ernie.evaluate(model=new, against=old, input=few)["against"]
    assert found["lead"]["value"] > 0.7 and (found["verdict"], found["independent_documents"]) == ("unclear", 8)
    same = ernie.evaluate(model=new, against=new, input=path)["against"]
    assert same["verdict"] == "unclear" and same["lead"]["low"] < same["lead"]["value"] == 0 < same["lead"]["high"]


def test_two_spellings_of_a_path_are_one_label(fit, tmp_path):
    def rows(joint):
        return [row | {"label": f"top{joint}{row['label']}"} for row in topics(60)]

    new, old = (fit(rows(joint), hierarchy_separator=">") for joint in (" > ", ">"))
    found = ernie.evaluate(model=new, against=old, input=write_lines(tmp_path / "a.jsonl", rows(" > ")))["against"]
    assert found["lead"]["value"] == 0 and "only_old" not in found


def test_several_labels(fit, tmp_path):
    def rows(seed, most):
        pairs = zip(topics(90, 3, seed), random.Random(seed).sample(topics(90, 3, seed + 9), 90), strict=True)
        return [
            {"text": f"{a['text']} {b['text']}", "labels": sorted({a["label"], b["label"]} & set(most))}
            for a, b in pairs
        ]

    names = ["c0", "c1", "c2"]
    new, old, path = fit(rows(0, names[:2])), fit(rows(0, names)), write_lines(tmp_path / "a.jsonl", rows(1, names))
    found = ernie.evaluate(model=new, against=old, input=path)["against"]
    alone = [ernie.evaluate(model=model, input=path)["micro_f1"] for model in (new, old)]
    assert [found["new"], found["old"]] == pytest.approx(alone) and found["only_old"] == ["c2"]
    assert [own["verdict"] for own in (found, found["labels"]["c2"], found["shared"])] == ["worse", "worse", "unclear"]


@pytest.mark.slow
def test_regressions_and_models_of_two_tasks(fit, models, tmp_path):
    rows, test = ([row | {"label": int(row["label"][1]) + 0.5} for row in topics(90, seed=seed)] for seed in (0, 1))
    blind = [row | {"label": n % 7 + 0.5} for n, row in enumerate(rows)]
    new, old = (fit(own, task="regression") for own in (rows, blind))
    path = write_lines(tmp_path / "a.jsonl", test)
    found = ernie.evaluate(model=old, against=new, input=path, report=tmp_path / "a.html")["against"]
    ours, theirs = (ernie.evaluate(model=model, input=path)["pearson"] for model in (old, new))
    assert found["lead"]["value"] == pytest.approx(ours - theirs) and found["verdict"] == "worse"
    with pytest.raises(ernie.InputError, match=r"--against .*it is for classification, but --model is for regression"):
        ernie.evaluate(model=new, against=models[0], input=path)


@pytest.mark.slow
def test_a_field_that_a_model_lacks_is_missed(fit, tmp_path):
    rows, path = agreements(30), write_lines(tmp_path / "a.jsonl", agreements(20, 1))
    new, old = (fit(rows, task="fields", label_column=",".join(own)) for own in (FIELDS[:2], FIELDS[1:3]))
    found = ernie.evaluate(model=new, against=old, input=path)["against"]
    assert (found["only_new"], found["only_old"]) == ([FIELDS[0]], [FIELDS[2]])
    for side, model in (("new", new), ("old", old)):
        alone = {name: own["f1"] for name, own in ernie.evaluate(model=model, input=path)["fields"].items()}
        scores = {name: own[side] for name, own in found["labels"].items()}
        assert scores == pytest.approx(dict.fromkeys(FIELDS[:3], 0) | alone)


@pytest.mark.slow
@pytest.mark.parametrize("task", sorted(ROWS.keys() - {"pretraining"}))
def test_a_model_of_any_task_ties_with_itself(task, tmp_path):
    flags = toy_flags(task, "ernie", tmp_path, max_steps=1)
    ernie.train(**flags)
    model = flags["checkpoints"] / "best"
    found = ernie.evaluate(model=model, against=model, input=flags["train_set"], report=tmp_path / "a.html")["against"]
    assert found["new"] == found["old"] and found["verdict"] == "unclear"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"report": "a.html"}, "Give the other with --against"),
        ({"against": "./absent", "report": "a.csv"}, "ends in .html"),
        ({"against": "./absent"}, "^--against ./absent: "),
    ],
)
def test_mistakes(models, flags, message):
    with pytest.raises(ernie.InputError, match=message):
        ernie.evaluate(model=models[0], input=models[2], **flags)
