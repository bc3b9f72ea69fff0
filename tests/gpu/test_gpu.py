"""What only a GPU can show. `bash scripts/check_gpu.sh` runs these; without a GPU they skip."""

import math

import numpy as np
import pytest
import ranks
from helpers import NO_DROPOUT, assert_same_weights, events, probabilities, tensors, tiny_flags
from recorded import paddle

import ernie

GPUS = paddle.device.cuda.device_count() if paddle.is_compiled_with_cuda() else 0
DEVICE = "gpu"
TEXTS = ["w5", "w30 w7 " * 90, "w26 " * 14]

pytestmark = pytest.mark.skipif(GPUS == 0, reason="Paddle sees no GPU")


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


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("memory_len", [0, 6])  # without memory, attention may take the fused kernel
def test_mixed_precision_learns_and_predicts_on_a_cpu(flags, dtype, memory_len, tmp_path):
    if DEVICE == "gpu" and dtype == "bfloat16" and not paddle.amp.is_bfloat16_supported():
        pytest.skip("this GPU has no bfloat16")
    amp = {"use_amp": True, "amp_dtype": dtype, "init_loss_scaling": 128, "use_recompute": True}
    assert ernie.train(**flags | amp | {"epoch": 8, "memory_len": memory_len})["dev"]["accuracy"] > 0.85
    assert all(math.isfinite(line["loss"]) for line in events(tmp_path / "run", "train"))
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
