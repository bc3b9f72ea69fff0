import json
from collections import Counter

import pytest

from benchmarks import suite
from benchmarks.suite_scores import errors_removed, evidence_scores, label_scores
from benchmarks.suite_sets import SETS, read_rows, write_rows
from benchmarks.suite_table import markdown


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


def test_the_table_gives_errors_removed():
    common = {"train_documents": 1000, "test_documents": 10, "seconds": 1, "hardware": "an abacus"}
    scores = {("thucnews", "baseline"): 0.8, ("thucnews", "auto"): 0.9, ("movie_reviews", "auto"): 0.1}
    scores |= {("imdb_1000", "baseline"): 0.5, ("imdb_1000", "auto"): 0.45}
    table = markdown(
        [common | {"set": name, "contestant": who, "scores": {"accuracy": one}} for (name, who), one in scores.items()]
    )
    assert "| `thucnews` | 1,000 / 10 | accuracy | 0.800 | 0.900 (+50%) |" in table
    assert "0.450 (-10%)" in table and "| +20% on 2 |" in table and "an abacus" in table
    assert errors_removed(0.9, 1) is None


def test_the_baseline_learns_and_is_not_run_again(tmp_path, capsys):
    rows = [{"text": text, "labels": text.split()} for text in ("oil", "corn", "oil corn", "gold") * 5]
    write_set(tmp_path, "reuters_modapte", train=[*rows, {"text": "tin", "labels": ["tin"]}], test=rows)
    words = [f"--data={tmp_path}", f"--output={tmp_path / 'out'}", "--sets=reuters_modapte", "--contestants=baseline"]
    suite.main(words)
    table, folder = capsys.readouterr().out, tmp_path / "out/reuters_modapte"
    assert json.loads((folder / "baseline.json").read_text())["scores"] == {"micro_f1": 1, "mean_average_precision": 1}
    assert read_rows(folder / "baseline/test.jsonl")[0] == {"text": "oil"}
    suite.main([*words, f"--data={tmp_path / 'gone'}"])
    assert capsys.readouterr().out == table
