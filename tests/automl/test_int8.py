"""Encoders that multiply 8-bit integers: the kernel, the flag, and `auto`'s choice."""

import json

import numpy as np
import pytest
from helpers import FIXTURES, VOCABULARY, probabilities, slow_but
from toys import topics, write_lines

import ernie
from ernie.automl import vector_reader
from ernie.kernels import onednn
from ernie.kernels.int8 import Quantized
from ernie.models.nn import cpu

pytestmark = pytest.mark.skipif(not onednn.has_int8(), reason="this Paddle has no oneDNN")
TEXTS = [row["text"] for row in topics(12, seed=1, signal=0.3)]


def affine(x, weight, bias):
    Quantized.of(weight).affine(x, bias, out := np.empty((len(x), len(bias)), np.float32))
    return out


@pytest.mark.parametrize("seed", range(5))
def test_a_product_is_near_numpys_and_each_row_depends_on_itself_alone(seed):
    generator = np.random.default_rng(seed)
    rows, inputs, outputs = generator.integers(2, 300, 3)
    x, weight, bias = (generator.normal(size=one).astype("f") for one in ((rows, inputs), (inputs, outputs), outputs))
    x *= np.geomspace(1e-3, 1e3, rows, dtype="f")[:, None]
    errors = np.linalg.norm((found := affine(x, weight, bias)) - (x @ weight + bias), axis=1)
    assert (errors < 0.04 * np.linalg.norm(x @ weight, axis=1)).all()
    np.testing.assert_array_equal(affine(x[-1:], weight, bias), found[-1:])


def test_extreme_rows_do_not_saturate_and_what_is_not_finite_stays_so():
    x, weight = np.ones((4, 512), "f"), np.ones((512, 2), "f") * np.float32([1, 0])
    x[0, 0], x[2, 3], x[3, 3] = 0, np.nan, np.inf
    found = affine(x, weight, np.zeros(2, "f"))
    np.testing.assert_allclose(found[:2], [[511, 0], [512, 0]], atol=1e-2)
    assert not np.isfinite(found[2:, 0]).any()


@pytest.fixture
def search(encoder, tmp_path, monkeypatch):
    """Runs `auto` on a tiny encoder as on a real one, and gives each member's stored settings."""
    monkeypatch.setattr(cpu, "LEAST_WIDTH", 1)
    monkeypatch.setattr("ernie.automl.learners.tuned.FOLDS", 2)
    for limit in ("MIN_SHARE", "MIN_EXPENSIVE_SHARE", "MIN_GAIN"):
        monkeypatch.setattr(f"ernie.linear.stacking.{limit}", -np.inf)

    def run(**flags):
        train = write_lines(tmp_path / "train.jsonl", topics(30, signal=0.5))
        ernie.auto(train_set=train, checkpoints=tmp_path / "run", **{"model": encoder} | flags)
        return json.loads((tmp_path / "run/best/config.json").read_text())["blend"]

    return run


def test_auto_takes_it_for_much_text_and_its_model_answers_so_unless_told_otherwise(search, tmp_path, monkeypatch):
    monkeypatch.setattr(vector_reader, "INT8_WORDS", 0)
    members = search()
    assert members["frozen"]["int8"] and members["tuned"]["int8"]
    model, exact = (ernie.load(tmp_path / "run", **flags) for flags in ({}, {"int8": False}))
    answers = probabilities(model.predict(TEXTS))
    assert 1e-6 < np.abs(answers - np.array(probabilities(exact.predict(TEXTS)))).max() < 0.1
    np.testing.assert_allclose(probabilities(model.predict(TEXTS, batch_size=1)), answers, atol=1e-5)


@pytest.mark.parametrize(
    ("words", "error", "flags"), [(1e9, 1, {}), (0, 0, {}), (0, 1, {"int8": False})], ids=["little", "changed", "flag"]
)
def test_auto_keeps_to_float32(words, error, flags, search, monkeypatch):
    monkeypatch.setattr(vector_reader, "INT8_WORDS", words)
    monkeypatch.setattr(vector_reader, "MAX_INT8_ERROR", error)
    monkeypatch.setattr("ernie.automl.learners.tuned.MIN_DOCUMENTS", 1e9)
    assert "int8" not in search(**flags)["frozen"]


@pytest.mark.parametrize("name", slow_but("albert", ["albert", "modernbert", "t5_gated", "../reference/static"]))
def test_other_families_learn_in_it(name, search):
    members = search(model=FIXTURES / "families" / name, vocab_path=VOCABULARY, int8=True)
    assert members["tuned"]["int8"] and "word_vectors" in members


def test_the_flag_serves_any_encoder_or_says_that_it_has_no_effect(encoder, tmp_path, monkeypatch, caplog):
    def vectors(**flags):
        ernie.embed(model=encoder, input=write_lines(tmp_path / "in.jsonl", topics(4)), output=output, **flags)
        return np.load(output)

    output = tmp_path / "vectors.npy"
    np.testing.assert_array_equal(vectors(int8=True), exact := vectors())
    assert "--int8 has no effect" in caplog.text
    monkeypatch.setattr(cpu, "LEAST_WIDTH", 1)
    assert 1e-5 < np.abs(vectors(int8=True) - exact).max() < 0.1
