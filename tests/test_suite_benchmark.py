import json
import sys
import time
from collections import Counter

import numpy as np
import pytest

from benchmarks import suite
from benchmarks.common import RUNNERS
from benchmarks.intervals import bootstrap, paired_bootstrap, student, wilson
from benchmarks.suite_scores import errors_removed, evidence_scores, label_scores, tallies
from benchmarks.suite_sets import SETS, read_rows, write_rows
from benchmarks.suite_table import markdown, plot_points
from ernie.automl.encoders import ENCODERS
from ernie.splits import fold_numbers


def write_set(data, name, **splits):
    (data / name).mkdir()
    for split, rows in splits.items():
        write_rows(data / name / f"{split}.jsonl", rows)


def test_samples_repeat_and_give_nothing_away(tmp_path):
    rows = [{"id": n, "text": f"text {n}", "label": "rare" if n < 3 else f"class {n % 2}"} for n in range(1500)]
    write_set(tmp_path, "fudan_news10", train=rows, test=rows)
    few, whole = SETS["fudan_news10_8"], SETS["fudan_news10"]
    train, test = few.train_rows(tmp_path), few.test_rows(tmp_path)
    assert Counter(row["label"] for row in train) == {"rare": 3, "class 0": 8, "class 1": 8}
    assert train == few.train_rows(tmp_path) and train[0].keys() == {"text", "label"}
    assert test == whole.test_rows(tmp_path) != rows[:1000] and len({row["id"] for row in test}) == 1000


def test_tables_are_read_without_quoting(tmp_path):
    (tmp_path / "imdb").mkdir()
    (tmp_path / "imdb/train.txt").write_text("label\tscore\ttext_a\n" + '1\t10\t"Good\n' * 1001)
    assert SETS["imdb_1000"].train_rows(tmp_path) == [{"text": '"Good', "label": "1"}] * 1000


def test_label_scores_as_worked_out_on_paper():
    rows = [{"labels": ["a", "b"]}, {"labels": []}, {"labels": ["a"]}]
    answers = [
        {"labels": labels, "probabilities": {"a": a, "b": b, "c": 0.5}}
        for labels, a, b in ((["a"], 0.9, 0.3), (["a", "c"], 0.8, 0.2), (["c"], 0.1, 0.1))
    ]
    # 1 right, 3 wrong, 2 missed. `a` ranks its documents first and third, `b` its own first, and `c` has none.
    expected = {"micro_f1": 2 / (2 + 3 + 2), "mean_average_precision": ((1 + 2 / 3) / 2 + 1) / 2}
    assert label_scores(rows, answers) == pytest.approx(expected)
    assert tallies(rows, answers) == [(2, 3), (0, 2), (0, 2)]


def test_only_a_true_labels_first_passage_is_evidence():
    true = ["hit", "long", "touching", "missed"]
    row = {"text": "x" * 300, "labels": true, "rationales": {label: [[0, 5], [20, 30]] for label in true}}
    spans = {"hit": [(29, 39)], "long": [(0, 200)], "touching": [(5, 20), (20, 30)], "false": [(0, 300)]}
    evidence = {label: [{"start": start, "end": end} for start, end in found] for label, found in spans.items()}
    assert evidence_scores([row], [{"labels": list(spans), "evidence": evidence}], len) == {
        "evidence_of_predicted": 2 / 3,
        "evidence_of_true": 2 / 4,
        "short_evidence_of_predicted": 1 / 3,
        "short_evidence_of_true": 1 / 4,
        "passage_tokens_median": 15,
        "passage_tokens_max": 200,
    }


def hits(right, count=100):
    return [(int(n < right), 1) for n in range(count)]


def test_intervals_match_the_textbook():
    assert wilson(90, 100) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    assert bootstrap(hits(50)) == pytest.approx((0.402, 0.598), abs=0.015)
    assert student(np.array([1.0, 2, 3])) == pytest.approx((2 - 2.484, 2 + 2.484), abs=1e-3)


def test_a_lead_is_paired_by_document():
    assert paired_bootstrap(hits(50), hits(50)) == (0, 0)
    assert paired_bootstrap(hits(58), hits(50))[0] > 0 > paired_bootstrap(hits(58), hits(50)[::-1])[0]


def test_the_table_gives_intervals_and_leads_and_has_no_empty_cell():
    common = {"train_documents": 1000, "test_documents": 100, "hardware": "an abacus"}
    common |= {"seconds": 7, "predict_seconds": 0.5}
    right = {("thucnews", "baseline"): 80, ("thucnews", "auto"): 90, ("movie_reviews", "auto"): 10}
    right |= {("imdb_1000", "baseline"): 50, ("imdb_1000", "auto"): 45}
    results = [
        common | {"set": name, "contestant": who, "scores": {"accuracy": count / 100}, "tallies": hits(count)}
        for (name, who), count in right.items()
    ]
    results[1]["scores"]["calibration_error"] = 0.04
    table = markdown(results)
    assert "| `thucnews` | 1,000 / 100 | accuracy | 0.800 (0.711 to 0.867) | 0.900 (0.826 to 0.945) |" in table
    assert "| `thucnews` | +0.100 (+0.050 to +0.160), +50% |" in table and "| auto | +20% on 2 |" in table
    assert "| `movie_reviews` | not run | 7 / 0.5 |" in table and "| not given | 0.040 |" in table
    assert "|  |" not in table and "an abacus" in table
    assert errors_removed(0.9, 1) is None


def test_speed_is_compared_where_the_release_keeps_an_encoder():
    found = {  # the documents right of 100, and the seconds to predict them
        "imdb_1000": {"baseline": (80, 1), "release_600s": (90, 80), "auto_300s": (92, 40), "auto_fast_300s": (83, 2)},
        "movie_reviews": {"release_600s": (90, 80), "auto_300s": (90, 10)},
        "thucnews": {"release_600s": (90, 1), "auto_300s": (85, 9)},
    }
    results = [
        {"set": name, "contestant": who, "scores": {"accuracy": count / 100}, "tallies": hits(count)}
        | {"train_documents": 9, "test_documents": 100, "hardware": "an abacus", "seconds": 7, "predict_seconds": took}
        | {"candidates": [{"name": "frozen", "share": float(name != "thucnews")}]}
        for name, own in found.items()
        for who, (count, took) in own.items()
    ]
    assert "| auto_300s | release_600s | -0.0100 on 3 | +0.0100 on 2 | 4.0 |" in markdown(results)
    assert "| auto_fast_300s | auto_300s | 25% on 1 |" in markdown(results)
    points = [(one["title"], one["score"], one["speed"]) for one in plot_points(results[:3])["points"]]
    assert points == [("TF-IDF", 0.8, 100), ("Earlier auto, 600 s", 0.9, 1.25), ("auto, 300 s", 0.92, 2.5)]


@pytest.mark.parametrize(
    ("name", "language", "prefix"), [("imdb_1000", "English", "query: "), ("thucnews", "Chinese", "")]
)
def test_a_peer_gets_autos_encoder_time_and_folds(name, language, prefix, tmp_path):
    texts, labels = [f"text {n}" for n in range(20)], ["a", "b"] * 10
    rows = [{"text": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    suite.write_job(tmp_path, SETS[name], rows, rows, 60)
    job = json.loads((tmp_path / "job.json").read_text())
    assert (job["model"], job["prefix"], job["time_limit"]) == (ENCODERS[language, "cpu"][0], prefix, 60)
    assert job["folds"] == fold_numbers(texts, labels).tolist()


@pytest.mark.parametrize(
    ("limit", "best", "tried", "folds"), [(0, 1, 1, 1), (40, 4, 2, 5), (20, 4, 2, 2), (500, 4, 3, 5)]
)
def test_a_peers_search_leaves_time_for_its_final_fit(limit, best, tried, folds, tmp_path, monkeypatch):
    rows = [{"text": f"text {n}", "label": "ab"[n % 2]} for n in range(20)]
    suite.write_job(tmp_path, SETS["thucnews"], rows, rows, limit)
    monkeypatch.syspath_prepend(RUNNERS)
    monkeypatch.setattr(sys, "argv", ["runner", str(tmp_path)])
    from suite_job import Job
    from timed_search import search

    job, spent = Job(), []

    def trial(seconds, train, held_out):
        assert not {job.settings["folds"][row] for row in train} & {job.settings["folds"][row] for row in held_out}
        spent.append(seconds)
        return job.truth[held_out] == (seconds == 4)

    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: sum(spent))
        choice = search(job, {1: 1, 4: 4, 16: 16}, trial, limit)
    assert (choice.setting, choice.settings_tried, choice.folds_used) == (best, tried, folds)
    assert not limit or sum(spent) + 1.25 * best <= limit


def test_the_baseline_learns_and_is_not_run_again(tmp_path, capsys):
    rows = [{"text": text, "labels": text.split()} for text in ("oil", "corn", "oil corn", "gold") * 5]
    write_set(tmp_path, "reuters_modapte", train=[*rows, {"text": "tin", "labels": ["tin"]}], test=rows)
    words = [f"--data={tmp_path}", f"--output={tmp_path / 'out'}", "--sets=reuters_modapte", "--contestants=baseline"]
    suite.main(words)
    table, folder = capsys.readouterr().out, tmp_path / "out/reuters_modapte"
    assert json.loads((folder / "baseline.json").read_text())["scores"] == {"micro_f1": 1, "mean_average_precision": 1}
    assert read_rows(folder / "baseline/test.jsonl")[0] == {"text": "oil"}
    suite.main([*words, f"--data={tmp_path / 'gone'}"])
    assert capsys.readouterr().out == table and "1.000 (1.000 to 1.000)" in table


def test_a_result_of_an_earlier_method_does_not_count(tmp_path):
    (tmp_path / "thucnews").mkdir()
    (tmp_path / "thucnews/baseline.json").write_text(json.dumps({"set": "thucnews", "scores": {"accuracy": 1}}))
    with pytest.raises(SystemExit, match="no results"):
        suite.main([f"--output={tmp_path}", "--sets"])
