"""--combine max: a label holds if any one segment shows it."""

import random

import numpy as np
import paddle
import pytest
import ranks
from helpers import NO_DROPOUT, assert_same_weights, probabilities, tensors, tiny_flags, words
from scipy.special import expit, logit, logsumexp
from toys import assert_alike, write_lines

import ernie
from ernie.models.nn.model import Model
from ernie.options import TrainOptions
from ernie.tasks.collator import Collator
from ernie.training import focus
from ernie.training.gradients import Gradients
from ernie.training.precision import Precision
from ernie.training.preparation import prepare

ROOM = 14  # tokens in a segment
TASKS = ["classification", "multi_label"]


def write_contracts(path, task, count, seed, lengths=(2, 30)):
    """Filler, from few segments to many. One segment of it may be a label's passage."""
    generator, rows = random.Random(seed), []
    for index in range(count):
        parts = [words(generator, ROOM, 20, 60) for _ in range(generator.randint(*lengths))]
        labels = [[], ["a"], ["b"], ["a", "b"]][index % (4 if task == "multi_label" and len(parts) > 1 else 3)]
        for label, place in zip(labels, generator.sample(range(len(parts)), len(labels)), strict=True):
            parts[place] = words(generator, ROOM, *{"a": (5, 8), "b": (8, 11)}[label])
        answer = {"labels": labels} if task == "multi_label" else {"label": "".join(labels) or "none"}
        rows.append({"text": " ".join(parts), **answer})
    return write_lines(path, rows)


def flags_for(task, architecture, folder, count=12, lengths=(1, 30), **changes):
    files = [write_contracts(folder / f"{n}.jsonl", task, count, n, lengths) for n in (0, 1)]
    return tiny_flags(architecture, files, folder, **{"task": task, "combine": "max"} | changes)


def one_step(flags):
    """A model at random, and all the training documents as one step under a given seed."""
    options = TrainOptions.parse(flags)
    prepared = prepare(options)
    model, train = Model(prepared.spec), prepared.datasets["train"]
    model.initialize(model.load({}, ""), 0)
    model.head_dropout = 0

    def collator(seed):
        seeds = [(seed, index) for index in range(len(train))]
        return Collator(model.spec, train.documents(range(len(train))), seeds, True, 512, False)

    return model, collator, Gradients(model, Precision(None, options))


def take_gradient(model):
    parts = [np.zeros(one.shape) if one.grad is None else one.grad.numpy() for one in model.parameters()]
    for one in model.parameters():
        one.clear_gradient(False)
    return np.concatenate([part.ravel() for part in parts])


def whole_documents(model, collator):
    """The summed loss and its gradient, by autograd through all the segments at once."""
    rows, memory, cache, total = [[] for _ in collator.inputs], None, model.encoder.step_cache(), 0
    for batch in (batch for batches in collator.ahead(*collator.shares(1)) for batch in batches):
        outputs, memory = model(model.pack(batch), memory, cache)
        for row in np.flatnonzero(batch.weights).tolist():
            rows[batch.segments[row].document].append(outputs["logits"][row])
    for own, document in zip(rows, collator.inputs, strict=True):
        logits = paddle.stack(own).exp().sum(0).log()
        if collator.task.name == "classification":
            total += document.weight * (logits.exp().sum().log() - logits[document.target])
        else:
            total += (logits.exp().log1p() - paddle.to_tensor(document.target, "float32") * logits).mean()
    total.backward()
    return total.item(), take_gradient(model)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("reading", [{"memory_len": 0}, {}, {"repeat_input": True}], ids=["alone", "memory", "twice"])
def test_with_every_segment_the_gradient_is_autograds(task, reading, architecture, tmp_path, monkeypatch):
    monkeypatch.setattr(focus, "SURE_SHARE", 1e-9)
    weights = "a=3" if task == "classification" else None
    flags = flags_for(task, architecture, tmp_path, 6, (1, 4), **NO_DROPOUT, **reading, class_weights=weights)
    model, collator, gradients = one_step(flags)
    loss, expected = whole_documents(model, collator(0))
    assert gradients.accumulate(collator(0), 1.0, (0, 0, 0)) == pytest.approx(loss, rel=1e-4)
    np.testing.assert_allclose(take_gradient(model), expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("memory_len", [0, 4])
def test_with_a_few_segments_it_is_autograds_on_average(memory_len, tmp_path, monkeypatch):
    monkeypatch.setattr(focus, "MOST_SEGMENTS", 3)
    flags = flags_for("multi_label", "ernie", tmp_path, 2, (7, 8), **NO_DROPOUT, memory_len=memory_len)
    write_lines(flags["train_set"], [{"text": words(random.Random(0), 8 * ROOM), "labels": ["a", "b"]}])
    model, collator, gradients = one_step(flags)
    loss, expected = whole_documents(model, collator(0))
    found = []
    for seed in range(40):
        assert gradients.accumulate(collator(seed), 1.0, (seed, 0, 0)) == pytest.approx(loss, rel=1e-4)
        found.append(take_gradient(model))
    one, mean = (np.linalg.norm(estimate - expected) for estimate in (found[0], np.mean(found, 0)))
    assert mean < one / 3


@pytest.mark.parametrize("count", [1, 5, 13, 400])
@pytest.mark.parametrize("spread", [0, 1, 30])
def test_each_segment_is_drawn_with_its_chance_and_never_more_than_twelve(count, spread):
    generator = np.random.default_rng(count)
    sizes = np.exp(spread * generator.standard_normal(count))
    chances = focus.inclusion_chances(sizes)
    samples = [focus.systematic_sample(chances, generator) for _ in range(2000)]
    assert 1 <= min(map(len, samples)) <= max(map(len, samples)) <= 12
    np.testing.assert_allclose(np.bincount(np.concatenate(samples), minlength=count) / 2000, chances, atol=0.05)
    assert (chances[sizes >= sizes.sum() / 12] == 1).all()


@pytest.mark.parametrize(("task", "metric"), [("classification", "accuracy"), ("multi_label", "exact_match")])
@pytest.mark.slow
def test_one_planted_passage_decides_where_the_mean_fails(task, metric, tmp_path):
    flags = flags_for(task, "ernie", tmp_path, 48, (2, 30), **NO_DROPOUT, memory_len=0, epoch=8, validation_steps=99)
    assert ernie.train(**flags)["dev"][metric] > 0.9
    assert ernie.train(**flags | {"combine": "mean", "checkpoints": tmp_path / "mean"})["dev"][metric] < 0.8


@pytest.mark.slow
def test_the_answer_is_the_log_sum_exp_in_a_model_folder_and_an_export(architecture, tmp_path):
    ernie.train(**flags_for("multi_label", architecture, tmp_path, max_steps=1, dev_set=None))
    assert tensors(tmp_path / "run/last")["head.classifier.bias"] == pytest.approx(-4, abs=0.1)
    parts = [words(random.Random(seed), ROOM) for seed in range(3)]
    *alone, whole = probabilities(ernie.load(tmp_path / "run", memory_len=0).predict([*parts, " ".join(parts)]))
    np.testing.assert_allclose(whole, expit(logsumexp(logit(alone), axis=0)), atol=1e-5)

    pytest.importorskip("paddle2onnx")
    ernie.export(model=tmp_path / "run/best", output=tmp_path / "export")
    assert_alike(*(ernie.load(tmp_path / name).predict([" ".join(parts)]) for name in ("run", "export")))


def test_a_fitted_head_starts_at_each_labels_share_of_the_documents(tmp_path):
    flags = flags_for("multi_label", "ernie", tmp_path, 24, (20, 30), head_init="probe", learning_rate=0, memory_len=0)
    ernie.train(**flags)
    texts = [words(random.Random(seed), 25 * ROOM, 20, 60) for seed in range(8)]
    assert probabilities(ernie.load(tmp_path / "run").predict(texts)).mean() == pytest.approx(0.5, abs=0.2)


@pytest.mark.slow
def test_ranks_threads_and_resuming_change_nothing(architecture, tmp_path, monkeypatch):
    flags = flags_for("multi_label", architecture, tmp_path, 12, (1, 16), learning_rate=1e-3, batch_size=4)
    flags |= {"dev_set": None}
    ernie.train(**flags)
    resumed = flags | {"checkpoints": tmp_path / "resumed"}
    ranks.train(resumed | {"faults": {"stop_after": 1}})
    ernie.train(**resumed)
    assert_same_weights(tensors(tmp_path / "resumed/last"), tensors(tmp_path / "run/last"))

    flags |= NO_DROPOUT
    ernie.train(**flags | {"checkpoints": tmp_path / "one"})
    ranks.launch(2, [flags | {"batch_size": 2, "checkpoints": tmp_path / "ranks"}], tmp_path)
    for module in ("training.gradients", "inference.paddle_engine"):
        monkeypatch.setattr(f"ernie.{module}.worker_count", lambda *_: 2)
    ernie.train(**flags | {"checkpoints": tmp_path / "threads"})
    for name in ("ranks", "threads"):
        assert_same_weights(tensors(tmp_path / name / "last"), tensors(tmp_path / "one/last"), 2e-5)


def test_a_run_that_diverges_says_so(tmp_path):
    with pytest.raises(ernie.InputError, match="loss or its gradient is not finite"):
        ernie.train(**flags_for("multi_label", "ernie", tmp_path, learning_rate=1e30, warmup_proportion=0))


def test_thresholds_need_held_out_documents_and_belong_to_one_way_of_combining(tmp_path, caplog):
    flags = flags_for("multi_label", "ernie", tmp_path, max_steps=1)
    ernie.train(**flags)
    assert "--dev_fraction" not in caplog.text and ernie.load(tmp_path / "run").spec.task.thresholds != [0.5, 0.5]
    with pytest.raises(ernie.InputError, match="thresholds were chosen for max"):
        ernie.train(model=tmp_path / "run/best", dev_set=flags["dev_set"], combine="mean", checkpoints=tmp_path / "b")
    with pytest.raises(ernie.InputError, match="multi_label learns none"):
        ernie.train(**flags | {"combine": "attention"})
    ernie.train(**flags | {"dev_set": None, "overwrite": True})
    assert "--dev_fraction" in caplog.text


def test_several_labels_can_weigh_their_segments_by_length(tmp_path):
    ernie.train(
        **flags_for(
            "multi_label", "ernie", tmp_path, max_steps=1, combine="length", memory_len=0, doc_stride=14, dev_set=None
        )
    )
    parts = [words(random.Random(0), count) for count in (ROOM, 3)]
    *alone, whole = probabilities(ernie.load(tmp_path / "run").predict([*parts, " ".join(parts)]))
    np.testing.assert_allclose(whole, np.average(alone, axis=0, weights=[ROOM + 2, 3 + 2]), atol=1e-5)
