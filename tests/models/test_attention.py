"""Fused and local attention against the plain W x W computation.

A reference stands in for the GPU's kernel. It holds its caller to the contract of Paddle's `flash_attn_unpadded`.
"""

import inspect
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from attention_cases import assert_close, encoder_of, packed_batch, states_and_gradients
from helpers import NO_DROPOUT, assert_same_weights, tensors, tiny_flags
from recorded import paddle

import ernie
from ernie.models.nn import flash, local_attention, model
from ernie.models.nn.encoder import TransformerLayer
from ernie.runtime import gpu_check

PADDLES_MODULE, SIGNATURE = inspect.getmodule(flash.flash_attn_unpadded), inspect.signature(flash.flash_attn_unpadded)


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each call of the kernel."""
    seen = []

    def reference(*arguments, **named):
        bound = SIGNATURE.bind(*arguments, **named)
        bound.apply_defaults()
        seen.append(call := SimpleNamespace(**bound.arguments))
        q, k, v = call.query, call.key, call.value
        assert q.ndim == 3 and k.shape == v.shape and q.shape[1:] == k.shape[1:] and q.dtype == k.dtype == v.dtype
        assert not paddle.is_grad_enabled() or q.stop_gradient == k.stop_gradient == v.stop_gradient
        assert call.training and not call.causal and type(call.scale) is float
        rows = []
        for x, bounds, longest in (
            (q, call.cu_seqlens_q, call.max_seqlen_q),
            (k, call.cu_seqlens_k, call.max_seqlen_k),
        ):
            assert bounds.dtype == paddle.int32 and type(longest) is int
            ends = bounds.tolist()
            assert (ends[0], ends[-1], max(np.diff(ends))) == (0, x.shape[0], longest) and min(np.diff(ends)) > 0
            rows.append([slice(*pair) for pair in pairwise(ends)])
        q, k, v = (x.astype("float32").transpose([1, 0, 2]) for x in (q, k, v))
        parts = []
        for queries, keys in zip(*rows, strict=True):
            scores = paddle.matmul(q[:, queries], k[:, keys], transpose_y=True) * call.scale
            parts.append(paddle.nn.functional.softmax(scores) @ v[:, keys])
        return paddle.concat(parts, axis=1).transpose([1, 0, 2]).astype(call.query.dtype), None

    monkeypatch.setattr(flash, "flash_attn_unpadded", reference)
    return seen


@pytest.fixture
def fuse(monkeypatch, calls):
    """From its call on, the layers believe that they have half precision on a recent GPU."""
    return lambda: monkeypatch.setattr(flash, "takes", lambda *_: True)


@pytest.mark.parametrize("max_padding", [0.0, 0.1, 1.0])
@pytest.mark.parametrize(
    ("family", "changes", "cls_last", "fused_layers"),
    [
        ("bert", {"num_hidden_layers": 2}, False, 2),
        ("bert", {"num_hidden_layers": 2}, True, 2),
        ("albert", {"num_hidden_layers": 2}, False, 2),
        ("modernbert", {}, False, 2),  # the middle one of its three layers is local
        ("modernbert", {"local_window": 40}, False, 3),  # no key is out of reach
        ("mpnet", {}, False, 0),
        ("t5", {}, False, 0),
    ],
)
def test_one_call_a_layer_serves_a_whole_batch(family, changes, cls_last, fused_layers, max_padding, fuse, calls):
    encoder, packed = encoder_of(family, **changes), packed_batch(max_padding, cls_last=cls_last)
    expected = states_and_gradients(encoder, packed)
    fuse()
    assert_close(states_and_gradients(encoder, packed), expected, 2e-5)
    assert len(calls) == fused_layers


def test_a_users_mask_may_have_holes_and_empty_rows(fuse, calls):
    encoder, ids = encoder_of("bert"), np.arange(5, 29).reshape(4, 6)
    mask = np.array([[1, 1, 1, 1, 1, 1], [0, 0, 1, 1, 1, 1], [1, 0, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0]])
    expected = encoder(ids, mask).last_hidden_state.numpy()
    fuse()
    found = encoder(ids, mask).last_hidden_state.numpy()
    assert calls and np.isfinite(found).all()
    np.testing.assert_allclose(found[:3], expected[:3], atol=1e-5)


def test_frozen_keys_get_a_gradient_that_goes_nowhere(fuse, calls):
    encoder, packed = encoder_of("bert"), packed_batch(0.1)
    for name, value in encoder.named_parameters():
        value.stop_gradient = "query" not in name
    expected = states_and_gradients(encoder, packed)
    fuse()
    assert_close(states_and_gradients(encoder, packed), expected, 2e-5)
    assert calls


def test_dropout_reaches_the_kernel_only_in_training(fuse, calls):
    encoder, ids = encoder_of("bert", attention_probs_dropout_prob=0.25, num_hidden_layers=1), np.array([[5, 6, 7]])
    fuse()
    encoder(ids)
    encoder.eval()
    encoder(ids)
    assert [call.dropout for call in calls] == [0.25, 0.0]


@pytest.mark.slow
def test_training_with_memory_and_recompute_gives_the_same_model(fuse, calls, reviews, tmp_path, monkeypatch):
    """First segments are fused. Later ones have a learned bias on their memory, and are not."""
    flags = tiny_flags("ernie", reviews, tmp_path, **NO_DROPOUT, warmup_proportion=0, learning_rate=1e-3)
    ernie.train(**flags)
    fuse()
    monkeypatch.setattr(model, "on_cpu", lambda tensor: False)
    ernie.train(**flags | {"checkpoints": tmp_path / "fused", "use_recompute": True})
    assert any(call.query.shape[0] > call.key.shape[0] for call in calls)  # there was padding
    assert_same_weights(tensors(tmp_path / "run/last"), tensors(tmp_path / "fused/last"), 1e-5)


@pytest.mark.parametrize(
    ("dtype", "head_size", "capability", "fault", "expected"),
    [
        (paddle.bfloat16, 64, 8, None, True),
        (paddle.float16, 32, 9, None, True),
        (paddle.float32, 64, 8, None, False),
        (paddle.float16, 26, 8, None, False),
        (paddle.float16, 256, 8, None, False),
        (paddle.float16, 64, 7, None, False),
        (paddle.float16, 64, 12, "a trial step failed", False),
    ],
)
def test_what_the_kernel_takes(dtype, head_size, capability, fault, expected, monkeypatch, caplog, request):
    request.addfinalizer(flash.runs_on.cache_clear)
    monkeypatch.setattr(paddle.device.cuda, "get_device_capability", lambda gpu: (capability, 0))
    monkeypatch.setattr(flash, "flash_attention_fault", {"gpu:1": fault}.__getitem__)
    x = SimpleNamespace(dtype=dtype, place=SimpleNamespace(is_gpu_place=lambda: True, gpu_device_id=lambda: 1))
    assert [flash.takes(x, head_size) for _ in range(2)] == [expected] * 2
    assert caplog.text.count("Attention is not fused") == bool(fault)
    assert not flash.takes(paddle.ones([1]).astype(dtype), head_size)


def test_the_trial_passes_a_right_kernel_in_both_types(calls, monkeypatch):
    monkeypatch.setattr(PADDLES_MODULE, "flash_attn_unpadded", flash.flash_attn_unpadded)
    expected = dict(enumerate(map(np.array, gpu_check.attention_trial("cpu", "float32"))))
    for dtype in ("float16", "bfloat16"):
        found = dict(enumerate(gpu_check.attention_trial("cpu", dtype)))
        assert_close(found, expected, gpu_check.FLASH_TOLERANCE / 2)
    assert [call.query.dtype for call in calls] == [paddle.float16, paddle.bfloat16]


@pytest.mark.slow
def test_the_trial_finds_that_a_cpu_has_no_such_kernel():
    assert "a trial step failed" in gpu_check.flash_attention_fault("cpu")


@pytest.mark.parametrize("max_padding", [0.0, 1.0])
@pytest.mark.parametrize("reach", [1, 4, 5])
def test_local_attention_needs_no_square_of_scores(reach, max_padding, monkeypatch):
    encoder, packed = encoder_of("modernbert", local_window=reach), packed_batch(max_padding, (48, 41, 29, 28, 3))
    weigh, shapes = TransformerLayer.weigh, []

    def watched(layer, scores, values, dropout):
        if layer is encoder.layers[1]:
            shapes.append(scores.shape)
        return weigh(layer, scores, values, dropout)

    monkeypatch.setattr(TransformerLayer, "weigh", watched)
    found = states_and_gradients(encoder, packed)
    assert shapes[0][-1] == 3 * reach and all(shape[-1] <= 8 * reach for shape in shapes)
    monkeypatch.setattr(local_attention, "pays", lambda *_: False)
    assert_close(found, states_and_gradients(encoder, packed), 1e-5)
    assert [48, 48] in [shape[-2:] for shape in shapes]
