"""What only a GPU can show. `bash scripts/check_gpu.sh` runs these; without a GPU they skip."""

import math
from unittest import mock

import numpy as np
import pytest
import ranks
from attention_cases import assert_close, encoder_of, packed_batch, states_and_gradients
from helpers import NO_DROPOUT, assert_same_weights, events, probabilities, tensors, tiny_flags, write_reviews
from recorded import paddle

import ernie
from ernie.models.nn import flash
from ernie.runtime.gpu_check import flash_attention_fault

GPUS = paddle.device.cuda.device_count() if paddle.is_compiled_with_cuda() else 0
DEVICE = "gpu"
TEXTS = ["w5", "w30 w7 " * 90, "w26 " * 14]

pytestmark = pytest.mark.skipif(GPUS == 0, reason="Paddle sees no GPU")
CAPABILITY = paddle.device.cuda.get_device_capability(0)[0] if GPUS else 0
needs_ampere = pytest.mark.skipif(CAPABILITY < 8, reason="fused attention needs compute capability 8")


@pytest.fixture
def on_gpu():
    paddle.set_device(DEVICE)
    yield
    paddle.set_device("cpu")


@pytest.fixture
def flags(architecture, reviews, tmp_path):
    yield tiny_flags(architecture, reviews, tmp_path, **NO_DROPOUT, device=DEVICE, warmup_proportion=0, skip_steps=1)
    paddle.set_device("cpu")


def test_the_gpu_agrees_with_the_cpu(flags, tmp_path):
    on_gpu = ernie.train(**flags)
    on_cpu = ernie.train(**flags | {"device": "cpu", "checkpoints": tmp_path / "cpu"})
    assert on_gpu["dev"]["loss"] == pytest.approx(on_cpu["dev"]["loss"], abs=1e-3)
    found = [
        probabilities(ernie.load(tmp_path / "run/best", device=device).predict(TEXTS)) for device in (DEVICE, "cpu")
    ]
    np.testing.assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "auto"])
@pytest.mark.parametrize("memory_len", [0, 6])  # segments that have a memory do not take the fused kernel
def test_mixed_precision_learns_and_predicts_on_a_cpu(flags, dtype, memory_len, tmp_path):
    if DEVICE == "gpu" and dtype == "bfloat16" and not paddle.amp.is_bfloat16_supported():
        pytest.skip("this GPU has no bfloat16")
    amp = {"use_amp": True, "amp_dtype": dtype, "init_loss_scaling": 128, "use_recompute": True}
    assert ernie.train(**flags | amp | {"epoch": 8, "memory_len": memory_len})["dev"]["accuracy"] > 0.85
    assert all(math.isfinite(line["loss"]) for line in events(tmp_path / "run", "train"))
    assert np.isfinite(probabilities(ernie.load(tmp_path / "run/best", device="cpu").predict(TEXTS))).all()


@needs_ampere
def test_this_build_has_fused_attention_for_this_card():
    assert flash_attention_fault("gpu:0") is None


@needs_ampere
@pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.02), ("bfloat16", 0.15)])
@pytest.mark.parametrize("max_padding", [0.0, 1.0])
@pytest.mark.parametrize(("family", "cls_last"), [("bert", False), ("bert", True), ("modernbert", False)])
def test_fused_attention_agrees_with_float32(family, cls_last, max_padding, dtype, tolerance, on_gpu):
    encoder, packed = encoder_of(family), packed_batch(max_padding, cls_last=cls_last)
    expected = states_and_gradients(encoder, packed)
    with mock.patch.object(flash, "attend", wraps=flash.attend) as attend:
        assert_close(states_and_gradients(encoder, packed, dtype), expected, tolerance)
    assert attend.called


@needs_ampere
def test_recompute_repeats_the_fused_kernels_dropout(on_gpu):
    encoder, packed, found = encoder_of("bert", attention_probs_dropout_prob=0.5), packed_batch(0.1), []
    for encoder.recompute in (False, True):
        paddle.seed(1)
        found.append(states_and_gradients(encoder, packed, "float16", seed=(1,)))
    assert_close(*found, 0.01)


@pytest.mark.skipif(CAPABILITY < 7, reason="half precision needs compute capability 7")
def test_auto_takes_half_precision_and_stores_a_model_for_a_cpu(encoder, tmp_path, on_gpu):
    rows = write_reviews(tmp_path / "train.tsv", 200, seed=0)
    with mock.patch.object(paddle.amp, "auto_cast", wraps=paddle.amp.auto_cast) as cast:
        found = ernie.auto(train_set=rows, model=encoder, checkpoints=tmp_path / "run", time_limit=120, device=DEVICE)
    assert {call.kwargs["dtype"] for call in cast.call_args_list} == {"bfloat16" if CAPABILITY >= 8 else "float16"}
    assert found["dev"]["accuracy"] > 0.85
    assert np.isfinite(probabilities(ernie.load(tmp_path / "run/best", device="cpu").predict(TEXTS))).all()


def test_recompute_and_resume_repeat_the_dropout(flags, tmp_path):
    flags |= {"hidden_dropout_prob": 0.1, "attention_probs_dropout_prob": 0.1}
    ernie.train(**flags)
    for stop_after in (2, None):
        ranks.train(
            flags | {"use_recompute": True, "checkpoints": tmp_path / "again", "faults": {"stop_after": stop_after}}
        )
    assert_same_weights(tensors(tmp_path / "again/last"), tensors(tmp_path / "run/last"), 5e-4)


@pytest.mark.skipif(GPUS < 2, reason="NCCL needs two GPUs")
def test_two_ranks_agree_with_one(flags, tmp_path):
    ernie.train(**flags)
    runs = [flags | {"batch_size": 3, "sharding": on, "checkpoints": tmp_path / str(on)} for on in (False, True)]
    ranks.launch(2, runs, tmp_path)
    for run in runs:
        assert_same_weights(tensors(run["checkpoints"] / "last"), tensors(tmp_path / "run/last"), 5e-4)
