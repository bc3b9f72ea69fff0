import json

import pytest
from helpers import tiny_flags
from toys import topics, toy_flags, write_lines

import ernie
from ernie.training import baselines, datasets


@pytest.fixture
def flags(tmp_path):
    files = [write_lines(tmp_path / f"{seed}.jsonl", topics(90, seed=seed, signal=0.6)) for seed in (0, 1)]
    return tiny_flags("ernie", files, tmp_path, max_steps=1, learning_rate=0)


def test_a_model_behind_tfidf_is_called_so_everywhere_and_check_agrees(flags, tmp_path, caplog):
    metrics = ernie.train(**flags)
    found = metrics["baselines"]["dev"]
    assert metrics == json.loads((tmp_path / "run/metrics.json").read_text())
    assert found["constant"]["accuracy"] == pytest.approx(1 / 3) and found["tfidf"]["accuracy"] == 1
    assert found["tfidf"]["lead"]["value"] == pytest.approx(metrics["dev"]["accuracy"] - 1)
    assert "behind TF-IDF" in caplog.messages[-1] and "ernie auto" in caplog.messages[-1]
    assert "1.000 for TF-IDF" in (tmp_path / "run/report.html").read_text()
    [checked] = ernie.check(flags["train_set"], flags["dev_set"])["baseline"]["scores"]
    assert checked["tfidf"]["loss"] == pytest.approx(found["tfidf"]["loss"], abs=1e-3)


def test_a_large_file_is_read_again_for_a_sample(flags, monkeypatch):
    monkeypatch.setattr(datasets, "HELD_CHARACTERS", 100)
    monkeypatch.setattr(baselines, "SHORT_RUN_TOKENS", 30 * baselines.MIN_COST)
    found = ernie.train(**flags)["baselines"]["dev"]["tfidf"]
    assert found["training_documents"] == 30 and found["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("task", "metric"), [("multi_label", "micro_f1"), ("regression", "pearson"), ("span_qa", None)]
)
def test_every_task_that_labels_a_document_has_baselines(task, metric, tmp_path):
    metrics = ernie.train(**toy_flags(task, "ernie", tmp_path, max_steps=1))
    if metric is None:
        assert "baselines" not in metrics
    else:
        assert metrics["baselines"]["dev"]["tfidf"][metric] > metrics["baselines"]["dev"]["constant"][metric]
