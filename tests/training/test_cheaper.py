"""Frozen layers and low-rank adapters."""

import numpy as np
import pytest
import ranks
from helpers import FIXTURES, NO_DROPOUT, assert_same_weights, probabilities, tensors, tiny_flags

import ernie
from ernie.runtime import threads
from ernie.weights import read_tensors

WAYS = {"frozen": {"freeze_layers": 1}, "lora": {"lora_rank": 2}, "both": {"freeze_layers": 1, "lora_rank": 2}}


def learning(run):
    [checkpoint] = run.glob("step_*")
    return {name.rpartition(".")[0] for name in read_tensors(checkpoint / "optimizer.safetensors")}


def test_only_the_head_has_optimizer_state_when_all_is_frozen(architecture, reviews, tmp_path):
    ernie.train(**tiny_flags(architecture, reviews, tmp_path, freeze_layers="ALL", use_recompute=True))
    assert {name.split(".")[0] for name in learning(tmp_path / "run")} == {"head"}


def test_adapters_learn_and_are_stored_merged(architecture, reviews, tmp_path):
    flags = tiny_flags(architecture, reviews, tmp_path, **WAYS["both"], epoch=5, learning_rate=1e-2)
    ernie.train(**flags | {"checkpoints": tmp_path / "start", "learning_rate": 0, "max_steps": 1})
    metrics = ernie.train(**flags, validation_steps=4)
    adapters = {name for name in learning(tmp_path / "run") if name.startswith("encoder.")}
    assert len(adapters) == 12 and all(name.startswith("encoder.layers.1.") and ".lora_" in name for name in adapters)
    before, after = tensors(tmp_path / "start/last"), tensors(tmp_path / "run/last")
    assert not any("lora" in name for name in after)
    assert (
        np.linalg.matrix_rank(after["encoder.layers.1.value.weight"] - before["encoder.layers.1.value.weight"], 1e-5)
        == 2
    )
    assert ernie.evaluate(model=tmp_path / "run/best", input=reviews[1]) == pytest.approx(metrics["dev"], abs=1e-5)
    found = [probabilities(ernie.load(tmp_path / "run" / name).predict(["w7 w30"])) for name in ("last", "step_20")]
    np.testing.assert_allclose(*found, atol=1e-6)


@pytest.mark.slow
def test_ranks_threads_recompute_and_resuming_change_nothing(architecture, reviews, tmp_path, monkeypatch):
    base = tiny_flags(architecture, reviews, tmp_path, **NO_DROPOUT, warmup_proportion=0, learning_rate=1e-3)
    runs = {name: base | way | {"checkpoints": tmp_path / name} for name, way in WAYS.items()}
    split = {"batch_size": 3, "sharding": True, "use_recompute": True, "faults": {"stop_after": 2}}
    ranks.launch(2, [run | split for run in runs.values()], tmp_path)
    for name, run in runs.items():
        ernie.train(**run | {"checkpoints": tmp_path / f"{name}-whole"})
        with monkeypatch.context() as patch:
            patch.setattr(threads, "MIN_WIDTH", 0)
            patch.setattr(threads, "cpu_threads", lambda: 2)
            ernie.train(**run)
        assert_same_weights(tensors(tmp_path / name / "last"), tensors(tmp_path / f"{name}-whole/last"), 1e-5)


def test_adapters_resume_exactly(reviews, tmp_path):
    flags = tiny_flags("ernie", reviews, tmp_path, lora_rank=2)
    ernie.train(**flags | {"checkpoints": tmp_path / "whole"})
    ranks.train(flags | {"faults": {"stop_after": 2}})
    with pytest.raises(ernie.InputError, match="--lora_rank was 2"):
        ernie.train(**flags | {"lora_rank": None})
    ernie.train(**flags)
    assert_same_weights(tensors(tmp_path / "run/last"), tensors(tmp_path / "whole/last"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"freeze_layers": 5}, "has 4 layers"),
        ({"freeze_layers": "half"}, "a number or all"),
        ({"freeze_layers": 1}, "shares its weights with the next. Use 0, 2 or `all`"),
        ({"freeze_layers": "all", "lora_rank": 2}, "every layer is frozen"),
    ],
)
def test_what_cannot_be_frozen_is_refused(flags, message, reviews, tmp_path):
    with pytest.raises(ernie.InputError, match=message):
        ernie.train(model=FIXTURES / "families/albert", train_set=reviews[0], checkpoints=tmp_path, **flags)


def test_a_tensor_gets_the_same_gradient_past_frozen_norms_as_past_trained_ones():
    encoder = ernie.models.from_pretrained(FIXTURES / "families/distilbert")
    weight, found = encoder.layers[0].up.weight, []
    for _ in range(2):
        encoder(np.array([[5, 6, 7]])).last_hidden_state[:, 0, 0].sum().backward()
        found.append(weight.grad.numpy().copy())
        weight.clear_gradient()
        for other in encoder.parameters():
            other.stop_gradient = other is not weight
    np.testing.assert_allclose(*found, atol=1e-6)
