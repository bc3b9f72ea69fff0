"""What the server says of its model and of its answers."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import FIXTURES
from toys import topics

import ernie

pytest.importorskip("fastapi")

from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from ernie.inference.serving import metrics
from ernie.inference.serving.app import build_app
from ernie.inference.serving.identity import identity_of
from ernie.inference.serving.options import ServerOptions
from ernie.tasks.multi_label import MultiLabel


@pytest.fixture(scope="module")
def model(fit):
    return fit([row | {"label": row["label"] + ' "好"} \\'} for row in topics(150, signal=0.2)], target_precision=0.9)


def counts_in(families, name):
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return Counter({next(iter(sample.labels.values())): sample.value for sample in samples})


def test_health_names_the_model_and_metrics_count_its_answers(model):
    with ThreadPoolExecutor(1) as thread:
        client = TestClient(build_app(ernie.load(model), thread, ServerOptions(), identity=identity_of(str(model))))
        texts = [row["text"] for row in topics(40, seed=1, signal=0.1)]
        answers = client.post("/predict", json={"texts": texts}).json()["predictions"]
        health, families = client.get("/health"), list(text_string_to_metric_families(client.get("/metrics").text))
    assert list(health.json()) == ["status", "task", "requests", "model"] and "/" not in health.text
    assert {"name": "best", "labels": 3, "export": None}.items() <= health.json()["model"].items()
    assert counts_in(families, "ernie_labels_total") == Counter(one["label"] for one in answers)
    assert counts_in(families, "ernie_acceptance_total") == Counter(json.dumps(one["accepted"]) for one in answers)


def test_rows_get_the_answers_of_their_texts(model):
    texts = [row["text"] for row in topics(3, seed=1)]
    with ThreadPoolExecutor(1) as thread:
        client = TestClient(build_app(ernie.load(model), thread, ServerOptions()))
        answered = client.post("/predict", json={"rows": [{"text": text, "price": 12} for text in texts]})
        refused = client.post("/predict", json={"rows": [{"text": texts[0]}, {"price": 12}]})
    assert answered.json() == {"predictions": ernie.load(model).predict(texts)}
    assert refused.status_code == 422 and "rows[1]" in refused.json()["detail"]


def test_a_copy_has_the_same_fingerprint_and_other_thresholds_have_another(model, tmp_path):
    copy = shutil.copytree(model, tmp_path / "copy")
    assert identity_of(str(copy)) == identity_of(str(model)) | {"name": "copy"}
    description = json.loads((copy / "config.json").read_text())
    description["task"]["acceptance"]["thresholds"] = [0.123]
    (copy / "config.json").write_text(json.dumps(description))
    assert identity_of(str(copy))["fingerprint"] != identity_of(str(model))["fingerprint"]


def test_weights_without_checksums_are_told_apart_by_their_content(tmp_path):
    copy = shutil.copytree(FIXTURES / "families/albert", tmp_path / "albert")
    before = identity_of(str(copy))
    (copy / "model.safetensors").write_bytes((copy / "model.safetensors").read_bytes()[:-4] + b"1234")
    assert before["format"] is None and before["fingerprint"] != identity_of(str(copy))["fingerprint"]


def test_the_series_of_labels_are_bounded_and_no_answer_is_lost(monkeypatch):
    monkeypatch.setattr(metrics, "MAX_LABELS", 2)
    own = metrics.Metrics(MultiLabel(list("abcd"), "mean", False, [0.5] * 4))
    own.note_answers(
        [
            {"labels": list(one), "accepted": {name: name == "d" for name in one}, "in_scope": bool(one)}
            for one in ("d", "bd", "abc", "")
        ]
    )
    families = list(own.registry.collect())
    assert counts_in(families, "ernie_labels_total") == {"d": 2, "b": 2, "": 2}
    assert counts_in(families, "ernie_acceptance_total") == {"true": 2, "false": 4}
    assert counts_in(families, "ernie_scope_total") == {"true": 3, "false": 1}
