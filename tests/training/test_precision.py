import numpy as np
import pytest
import ranks
from helpers import assert_same_weights, events, tensors, tiny_flags

import ernie

SCALING = {"init_loss_scaling": 8, "incr_every_n_steps": 3, "incr_ratio": 2, "decr_ratio": 0.25, "skip_steps": 1}


def test_the_scale_grows_backs_off_and_resumes(reviews, tmp_path, capsys):
    flags = tiny_flags("ernie", reviews, tmp_path, **SCALING, epoch=3, use_amp=True)
    faults = {"float16": True, "overflow_steps": [5, 7, 8]}
    ranks.train(flags | {"faults": faults})
    scales = [line["loss_scale"] for line in events(tmp_path / "run", "train")]
    assert scales == [8, 8, 16, 16, 16, 16, 16, 4, 4, 4, 8, 8]  # a lone overflow skips a step; two lower the scale
    assert [line["step"] for line in events(tmp_path / "run", "overflow")] == [5, 7, 8]
    assert capsys.readouterr().out == ""

    for stop_after in (2, 7, None):  # amid a count of good steps, and amid a count of overflows
        ranks.train(flags | {"checkpoints": tmp_path / "broken", "faults": faults | {"stop_after": stop_after}})
    assert [line["loss_scale"] for line in events(tmp_path / "broken", "train")] == scales
    assert_same_weights(tensors(tmp_path / "broken/last"), tensors(tmp_path / "run/last"))


def test_scaling_is_undone_before_clipping_and_the_update(reviews, tmp_path):
    flags = tiny_flags("ernie_doc", reviews, tmp_path, **SCALING, use_dynamic_loss_scaling=False)
    ranks.train(flags | {"checkpoints": tmp_path / "scaled", "faults": {"float16": True}})
    ernie.train(**flags)
    assert {line["loss_scale"] for line in events(tmp_path / "scaled", "train")} == {8}
    assert_same_weights(tensors(tmp_path / "scaled/last"), tensors(tmp_path / "run/last"), 1e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_amp_on_a_cpu_stores_float32(dtype, reviews, tmp_path, caplog):
    ernie.train(**tiny_flags("ernie_doc", reviews, tmp_path, use_amp=True, amp_dtype=dtype, max_steps=2))
    assert dtype == "bfloat16" or "--use_amp has no effect" in caplog.text
    assert {value.dtype for value in tensors(tmp_path / "run/best").values()} == {np.dtype("float32")}
    answers = ernie.load(tmp_path / "run/best").predict(["w5", "w6 " * 99])
    assert sum(answers[0]["probabilities"].values()) == pytest.approx(1)


@pytest.mark.slow
def test_recompute_repeats_the_dropout(architecture, reviews, tmp_path):
    flags = tiny_flags(architecture, reviews, tmp_path, repeat_input=True, config={"rel_pos_params_sharing": True})
    ernie.train(**flags)
    ernie.train(**flags | {"use_recompute": True, "checkpoints": tmp_path / "again"})
    assert_same_weights(tensors(tmp_path / "again/last"), tensors(tmp_path / "run/last"), 1e-6)
