"""The CPU's fused kernels against Paddle's own operations, which tiny models and GPUs use."""

import random

import numpy as np
import pytest
import ranks
from helpers import FIXTURES, assert_same_weights, probabilities, tensors, tiny_flags, words, write_reviews
from recorded import paddle
from scipy.special import erf
from toys import assert_alike, toy_flags

import ernie
from ernie.inference.embedding import load_embedder
from ernie.kernels import elementwise, onednn, primitives
from ernie.models.nn import cpu, fused
from ernie.options import LoadOptions
from ernie.tasks import Example


@pytest.fixture
def kernels(monkeypatch):
    """Switches them on for a tiny model."""
    return lambda: monkeypatch.setattr(cpu, "LEAST_WIDTH", 1)


def test_gelu_is_exact_to_float32_and_keeps_nan():
    x = np.append(np.linspace(-30, 30, 10001), np.nan).astype(np.float32)
    elementwise.gelu(x, found := np.empty_like(x))
    np.testing.assert_allclose(found, x * (1 + erf(x.astype(float) / 2**0.5)) / 2, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "changes"),
    [
        ("ernie", {"memory_len": 0}),
        ("ernie", {"lora_rank": 2, "freeze_layers": 1}),
        ("ernie_doc", {"use_recompute": True}),
        ("ernie_doc", {"memory_len": 0, "max_grad_norm": 0.01}),
        ("ernie_doc", {"max_seq_len": 150, "config": {"max_position_embeddings": 160, "rel_pos_params_sharing": True}}),
    ],
)
def test_they_train_the_same_model_with_the_same_dropout(family, changes, kernels, tmp_path):
    """Segments of 150 have two tiles of queries, and one of 129 has [CLS] alone in the second."""
    path = write_reviews(tmp_path / "a.tsv", 12, 0, (1, 127, 290) if "config" in changes else (1, 5, 14, 15, 30))
    flags = tiny_flags(family, (path, path), tmp_path, warmup_proportion=0, learning_rate=1e-3, **changes)
    expected = ernie.train(**flags)["dev"]
    kernels()
    assert ernie.train(**flags | {"checkpoints": tmp_path / "fused"})["dev"] == pytest.approx(expected, abs=1e-4)
    assert_same_weights(tensors(tmp_path / "run/last"), tensors(tmp_path / "fused/last"), 5e-5)


def test_they_label_tokens_as_paddle_does(kernels, tmp_path):
    flags = toy_flags("token_labelling", "ernie_doc", tmp_path, warmup_proportion=0, learning_rate=1e-3)
    expected = ernie.train(**flags)
    kernels()
    assert_alike(ernie.train(**flags, overwrite=True), expected)


@pytest.mark.parametrize("family", ["distilbert", "albert", "modernbert", "t5", "mpnet"])
@pytest.mark.parametrize("has_onednn", [True, False])
def test_every_family_gives_the_same_states(family, has_onednn, kernels, monkeypatch):
    flags = {"model": FIXTURES / "families" / family, "vocab_path": FIXTURES / "reference/static/vocab.txt"}
    embedder = load_embedder(LoadOptions.parse(flags))
    texts = [Example(0, words(random.Random(count), count), None, None, "") for count in (1, 9, 40)]
    expected = list(embedder.stream(texts))
    kernels()
    if not has_onednn:
        monkeypatch.setattr(onednn, "sgemm_address", lambda: 0)
    np.testing.assert_allclose(list(embedder.stream(texts)), expected, atol=2e-5)


def test_a_run_resumes_exactly_and_its_state_suits_paddles_optimizer(architecture, kernels, reviews, tmp_path):
    flags = tiny_flags(architecture, (reviews[0], None), tmp_path, learning_rate=1e-3)
    ranks.train(flags | {"checkpoints": tmp_path / "mixed", "faults": {"stop_after": 2}})
    kernels()
    ernie.train(**flags)
    ranks.train(flags | {"checkpoints": tmp_path / "resumed", "faults": {"stop_after": 2}})
    for name, tolerance in (("resumed", 0), ("mixed", 5e-5)):
        ernie.train(**flags | {"checkpoints": tmp_path / name})
        assert_same_weights(tensors(tmp_path / name / "last"), tensors(tmp_path / "run/last"), tolerance)


@pytest.mark.skipif(not onednn.has_bfloat16(), reason="needs a processor with bfloat16")
def test_bfloat16_rounds_the_factors_and_nothing_else():
    x, weight, bias = (paddle.randn(shape) for shape in ([7, 33], [33, 5], [5]))
    rounded = [one.astype("bfloat16").astype("float32").numpy() for one in (x, weight)]
    found = fused.Affine.apply(x, weight, bias, True).numpy()
    assert np.abs(found - (x @ weight + bias).numpy()).max() > 1e-4
    np.testing.assert_allclose(found, rounded[0] @ rounded[1] + bias.numpy(), atol=0.1)


@pytest.mark.parametrize("native", [True, False])
def test_amp_on_a_cpu_is_bfloat16_or_says_that_it_has_no_effect(
    native, kernels, reviews, tmp_path, monkeypatch, caplog
):
    if native and not onednn.has_bfloat16():
        pytest.skip("needs a processor with bfloat16")
    monkeypatch.setattr(onednn, "has_bfloat16", lambda: native)
    kernels()
    amp = {"use_amp": True, "amp_dtype": "bfloat16"}
    assert ernie.train(**tiny_flags("ernie", reviews, tmp_path, epoch=6, **amp))["dev"]["accuracy"] > 0.85
    exact, rounded = (probabilities(ernie.load(tmp_path / "run", **own).predict(["w5 w30 w31"])) for own in ({}, amp))
    assert (0 < np.abs(exact - rounded).max() < 0.02) if native else (exact == rounded).all()
    assert ("--use_amp has no effect" in caplog.text) != native


def test_a_users_own_loop_keeps_all_of_autograd_and_paddles_checks(kernels):
    kernels()
    encoder = ernie.models.from_pretrained(FIXTURES / "families/distilbert")
    total = encoder(np.array([[5, 6, 7]])).last_hidden_state[:, 0, 0].sum()
    [expected] = paddle.grad(total, [encoder.words.weight], retain_graph=True)
    total.backward(retain_graph=True)
    total.backward()
    np.testing.assert_allclose(encoder.words.weight.grad.numpy(), 2 * expected.numpy(), atol=1e-6)
    with paddle.no_grad(), pytest.raises(ValueError, match="dim"):
        encoder.layers[0].up(paddle.ones([2, 999]))


def test_without_a_folder_for_the_cache_they_still_compile(caplog):
    namespace = {}
    exec("def double(x): return 2 * x", namespace)  # Numba has no place for what has no file
    assert primitives.kernel(namespace["double"])(2) == 4 and "NUMBA_CACHE_DIR" in caplog.text
