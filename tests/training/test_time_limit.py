"""--max_seconds, on a clock that only the steps move."""

from types import SimpleNamespace

import pytest
import ranks
from helpers import assert_same_weights, events, tensors, tiny_flags

import ernie
from ernie.training import loop


@pytest.fixture
def flags(reviews, tmp_path, monkeypatch):
    """Twenty steps, of a second each."""
    clock, accumulate = SimpleNamespace(now=0.0), loop.Gradients.accumulate

    def slow(*arguments):
        clock.now += 1
        return accumulate(*arguments)

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(loop.Gradients, "accumulate", slow)
    return tiny_flags("ernie", reviews, tmp_path, epoch=5, skip_steps=1, warmup_proportion=0.4, learning_rate=0.01)


def rates(folder):
    return [line["learning_rate"] for line in events(folder, "train")]


def test_a_run_that_would_not_fit_goes_through_its_whole_schedule_in_time(flags, tmp_path):
    metrics = ernie.train(**flags, max_seconds=5)
    assert rates(tmp_path / "run") == pytest.approx([0, 0.005, 0.006, 0.004, 0.002])  # as at steps 0, 4, ... 16
    assert [line["step"] for line in events(tmp_path / "run", "eval")] == [4, 5]
    assert [line["step"] for line in events(tmp_path / "run", "out_of_time")] == [5]
    assert ernie.evaluate(model=tmp_path / "run/best", input=flags["dev_set"]) == pytest.approx(metrics["dev"])


def test_no_step_starts_that_would_end_late(flags, tmp_path):
    ernie.train(**flags, max_seconds=2.9)
    assert len(rates(tmp_path / "run")) == 2


def test_a_limit_that_is_not_reached_changes_nothing(flags, tmp_path):
    ernie.train(**flags | {"epoch": 2}, max_seconds=8)
    ernie.train(**flags | {"epoch": 2, "checkpoints": tmp_path / "free"})
    assert_same_weights(tensors(tmp_path / "run/last"), tensors(tmp_path / "free/last"))


@pytest.mark.parametrize(("limit", "steps"), [(5, 5), (7, 7), (1, 4)])
def test_a_resumed_run_goes_on_from_its_clock_under_any_limit(limit, steps, flags, tmp_path):
    assert ranks.train(flags | {"max_seconds": 5, "faults": {"stop_after": 3}}) == {"exit_status": 143}
    ernie.train(**flags, max_seconds=limit)
    assert len(rates(tmp_path / "run")) == steps == events(tmp_path / "run", "eval")[-1]["step"]
    assert rates(tmp_path / "run")[3] == pytest.approx(0.01 * max(0, 1 - 3 / limit))


@pytest.mark.slow
def test_ranks_end_together(reviews, tmp_path):
    flags = tiny_flags("ernie", reviews, tmp_path, epoch=5000, max_seconds=0.3)
    ranks.launch(2, [flags], tmp_path)
    assert events(tmp_path / "run", "out_of_time")[0]["step"] == events(tmp_path / "run", "end")[0]["step"]
