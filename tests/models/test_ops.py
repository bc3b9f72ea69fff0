"""The CPU's hand-written passes against Paddle's own, which a GPU uses."""

from unittest import mock

import numpy as np
import pytest
from helpers import NO_DROPOUT, assert_same_weights, tensors, tiny_flags
from recorded import paddle

import ernie
from ernie.models.nn import bert as plain
from ernie.models.nn import layers as ops
from ernie.models.nn import model
from ernie.runtime import threads


def test_dropout_keeps_the_mean_and_follows_its_seed():
    ones = paddle.ones([300, 301])
    first, again, other = (ops.Dropout(seed, 1)(ones, 0.1).numpy() for seed in ((1, 2), (1, 2), (1, 3)))
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.005)
    assert (first == again).all() and (first != other).any()
    assert ops.Dropout(None)(ones, 0.1) is ones


def test_the_gpu_code_trains_the_same_model(architecture, reviews, tmp_path, monkeypatch):
    flags = tiny_flags(architecture, reviews, tmp_path, **NO_DROPOUT, warmup_proportion=0, learning_rate=1e-3)
    ernie.train(**flags)
    for module in (ops, plain, model):
        monkeypatch.setattr(module, "on_cpu", lambda tensor: False)
    monkeypatch.setattr(model, "GPU_PADDING", 0.6)
    ernie.train(**flags | {"checkpoints": tmp_path / "padded"})
    assert_same_weights(tensors(tmp_path / "run/last"), tensors(tmp_path / "padded/last"), 1e-5)


def test_threads_train_the_same_model(architecture, reviews, tmp_path, monkeypatch):
    flags = tiny_flags(architecture, reviews, tmp_path, **NO_DROPOUT, warmup_proportion=0, learning_rate=1e-3)
    alone = ernie.train(**flags)
    monkeypatch.setattr(threads, "MIN_WIDTH", 0)
    monkeypatch.setattr(threads, "cpu_threads", lambda: 3)
    together = ernie.train(**flags | {"checkpoints": tmp_path / "threads", "use_recompute": True})
    assert together["dev"] == pytest.approx(alone["dev"], abs=1e-5)
    assert_same_weights(tensors(tmp_path / "run/last"), tensors(tmp_path / "threads/last"), 1e-5)


def test_fused_attention_gets_its_axes_in_the_kernels_order():
    q, k, v = (paddle.randn([2, 3, 5, 8]) for _ in range(3))

    def kernel(q, k, v, dropout_p):  # [rows, width, heads, d], as Paddle documents it
        scores = paddle.einsum("bihd,bjhd->bhij", q, k) / 8**0.5
        return paddle.einsum("bhij,bjhd->bihd", paddle.nn.functional.softmax(scores), v)

    with mock.patch("paddle.nn.functional.scaled_dot_product_attention", kernel):
        fused = plain.fused_attention(q, k, v, 0.0)
    expected = paddle.nn.functional.softmax(paddle.matmul(q, k, transpose_y=True) / 8**0.5) @ v
    np.testing.assert_allclose(fused.numpy(), expected.numpy(), atol=1e-5)
    assert not plain.can_fuse(q.astype("float16"), bias=paddle.zeros([1]))
