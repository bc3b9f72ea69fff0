"""Outputs, gradients and updates against those recorded from the original and from PaddleNLP."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from helpers import FIXTURES, SHARED, needs_shared
from recorded import model_of, paddle, run, run_step

from ernie.models.families.ernie_doc import NAMES
from ernie.models.loading import load_weights
from ernie.models.nn.layers import stored_parameters
from ernie.training.optimizer import Optimizer, rate_ratios
from ernie.training.schedule import Schedule
from ernie.training.world import World
from ernie.weights import names

REFERENCE = FIXTURES / "reference"
close = partial(np.testing.assert_allclose, rtol=0, atol=1e-5)
SOURCES = ["static/params", "paddlenlp/ernie_doc"]


def original_names():
    folder = REFERENCE / "static/params"
    return names.rename([path.name for path in folder.iterdir()], NAMES, folder).foreign_names


def backward(model, case, k, **options):
    _, logits, _ = run_step(model, case, k, **options)
    loss = model.head.loss({"logits": logits}, {"labels": paddle.to_tensor(case["labels"][k])}).mean()
    loss.backward()
    return loss.item()


@pytest.mark.parametrize("max_padding", [0.0, 1.0], ids=["packed", "padded"])
@pytest.mark.parametrize(
    ("source", "recording"),
    [
        *((source, f"static/{name}") for source in SOURCES for name in ("len16", "len12", "task_ids", "epsilon")),
        *((source, f"paddlenlp/ernie_doc_{name}") for source in SOURCES for name in ("len16", "len12", "task_ids")),
        ("static/params_shared.tar.gz", "static/shared_bias"),
    ],
)
def test_ernie_doc_forward(source, recording, max_padding):
    case, weights = np.load(REFERENCE / f"{recording}.npz"), load_weights(REFERENCE / source)
    if "epsilon" in recording:
        weights.config = replace(weights.config, layer_norm_eps=9e-4)
    model = model_of(weights, max_seq_len=case["input_ids"].shape[2])
    for k, mask in enumerate(case["input_mask"].astype(bool)):
        states, logits, memory = run_step(model, case, k, max_padding=max_padding)
        _, trimmed_logits, trimmed_memory = run_step(model, case, k, max_padding=max_padding, cls_only=True)
        for found in (logits, trimmed_logits):
            close(found.numpy(), case["logits"][k])
        close(trimmed_memory, memory)
        for row in range(len(mask)):
            close(states[row], case["sequence_output"][k, row, mask[row]])
            if mask[row].all():  # the original also remembers padding; we do not
                close(memory[:, row], case["new_memories"][k, :, row])


@pytest.mark.parametrize("options", [{}, {"max_padding": 1.0}, {"cls_only": True}], ids=str)
@pytest.mark.parametrize("source", SOURCES)
def test_ernie_doc_gradients(source, options):
    case, model = np.load(REFERENCE / "static/gradients.npz"), model_of(load_weights(REFERENCE / source))
    close(backward(model, case, 0, **options), case["loss"][0])
    parameters = stored_parameters(model)
    assert len(parameters) == 59
    for ours, theirs in original_names().items():
        close(parameters[ours].grad.numpy(), case[f"grad/{theirs}"], err_msg=ours)


@pytest.mark.parametrize("max_padding", [0.0, 1.0])
def test_plain_ernie_forward(max_padding):
    case = np.load(REFERENCE / "paddlenlp/ernie.npz")
    model = model_of(load_weights(REFERENCE / "paddlenlp/ernie"))
    mask = case["attention_mask"].astype(bool)
    states, logits, _ = run(model, case["input_ids"], mask, type_ids=case["token_type_ids"], max_padding=max_padding)
    close(logits.numpy(), case["logits"])
    close(np.concatenate(states), case["sequence_output"][mask])


def test_linear_schedule():
    schedule = Schedule("linear_warmup_decay", 0.01, warmup_steps=2, total_steps=10)
    recorded = np.load(REFERENCE / "static/schedule.npz")["learning_rate"]
    close([schedule.rate(step) for step in range(12)], recorded, atol=1e-9)


def test_noam_schedule_and_no_warmup():
    schedule = Schedule("noam_decay", 1.0, warmup_steps=4, total_steps=100)
    assert [schedule.rate(step) for step in (0, 1, 3, 15, 63)] == [0.25, 0.5, 1.0, 0.5, 0.25]
    assert Schedule("linear_warmup_decay", 0.3, 0, 10).rate(9) == 0.3


def test_layer_decay_ratios():
    ratios = rate_ratios(model_of(load_weights(REFERENCE / "static/params")), 0.8, 1.0, fresh=[])
    for ours, theirs in original_names().items():
        depth = 3 if theirs.endswith("embedding") else {"encoder_layer_0": 2, "encoder_layer_1": 1}.get(theirs[:15], 0)
        if "task" in theirs or "r_t_" in theirs:
            assert ours not in ratios
        else:
            assert ratios[ours] == pytest.approx(0.8**depth), ours


@needs_shared
def test_three_updates_from_the_recorded_gradients():
    case = np.load(SHARED / "reference/static/optimizer_warmup.npz")
    model, foreign = model_of(load_weights(REFERENCE / "static/params")), original_names()
    ratios = rate_ratios(model, 0.8, 1.0, fresh=[])
    optimizer = Optimizer(model, ratios, weight_decay=0.01, epsilon=1e-8, max_grad_norm=0, world=World())
    for k in range(3):
        for name, value in optimizer.parameters.items():
            (value * paddle.to_tensor(case[f"grad/{foreign[name]}"][k])).sum().backward()
        optimizer.rate = Schedule("linear_warmup_decay", 0.01, 2, 10).rate(k)
        optimizer.step()
        optimizer.clear_gradients()
    for name, value in optimizer.parameters.items():
        # The recording's Adam places epsilon otherwise, which shows only where a gradient is near zero.
        gradients = np.abs(case[f"grad/{foreign[name]}"])
        sound = (gradients[:2].max(0) > 2e-3) | (gradients.max(0) == 0)
        close(value.numpy()[sound], case[f"param/{foreign[name]}"][sound], err_msg=name)
