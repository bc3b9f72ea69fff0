"""With --overwrite, the earlier run's best/ stands until the new run replaces it."""

import json
import logging

import pytest
import ranks
from helpers import assert_same_weights, tensors, tiny_flags
from toys import topics, write_lines

import ernie
from ernie.training.run_folder import RunFolder
from ernie.training.signals import Interrupted


def test_a_stopped_run_leaves_the_old_best_and_replaces_it_when_it_continues(reviews, tmp_path):
    flags, folder = tiny_flags("ernie", reviews, tmp_path), RunFolder(tmp_path / "run")
    ernie.train(**flags)
    old = tensors(folder.best)
    flags |= {"random_seed": 7}
    assert ranks.train(flags | {"overwrite": True, "faults": {"stop_after": 1}}) == {"exit_status": 143}
    assert_same_weights(tensors(folder.best), old)
    assert ernie.load(folder.path).predict(["w5"]) and not folder.has_own_best

    assert ernie.train(**flags) == ernie.train(**flags | {"checkpoints": tmp_path / "unbroken"})
    assert_same_weights(tensors(folder.best), tensors(tmp_path / "unbroken/best"))
    assert folder.has_own_best


def test_a_checkpoint_from_elsewhere_does_not_take_the_old_best_for_its_own(reviews, tmp_path):
    """No later step beats the checkpoint's best score, as nothing is learnt."""
    flags = tiny_flags("ernie", reviews, tmp_path, learning_rate=0, validation_steps=1)
    ernie.train(**flags | {"random_seed": 7, "max_steps": 1})
    old = tensors(tmp_path / "run/best")
    ranks.train(flags | {"checkpoints": tmp_path / "other", "faults": {"stop_after": 1}})
    flags |= {"init_checkpoint": tmp_path / "other/step_1", "validation_steps": 4}
    ranks.train(flags | {"overwrite": True, "faults": {"stop_after": 2}})
    assert_same_weights(tensors(tmp_path / "run/best"), old)
    ernie.train(**flags)
    assert_same_weights(tensors(tmp_path / "run/best"), tensors(tmp_path / "other/best"))


class CtrlCOnceBegun(logging.Handler):
    """Interrupts at the first message after the run has taken its folder."""

    def __init__(self, folder):
        super().__init__()
        self.record = folder / "run.json"

    def emit(self, record):
        if not json.loads(self.record.read_text())["finished"]:
            raise KeyboardInterrupt


def test_auto_leaves_the_old_best_until_it_has_a_model(tmp_path, monkeypatch):
    flags = {"train_set": tmp_path / "a.jsonl", "checkpoints": tmp_path / "run", "time_limit": 1}
    folder = RunFolder(tmp_path / "run")
    write_lines(flags["train_set"], topics(30, classes=2))
    ernie.auto(**flags)
    write_lines(flags["train_set"], topics(30, classes=3))
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(logging.getLogger("ernie"), "handlers", [CtrlCOnceBegun(folder.path)])
        ernie.auto(**flags, overwrite=True)
    assert ernie.load(folder.best).task.labels == ["c0", "c1"] and not folder.has_own_best
    ernie.auto(**flags)
    assert ernie.load(folder.best).task.labels == ["c0", "c1", "c2"] and folder.has_own_best
