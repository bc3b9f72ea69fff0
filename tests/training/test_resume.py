import errno
import json
import shutil

import pytest
import ranks
from helpers import FIXTURES, VOCABULARY, assert_same_weights, events, tensors, tiny_flags, write_reviews

import ernie
from ernie.training import checkpoints
from ernie.training.run_folder import RunFolder


@pytest.fixture(scope="module")
def unbroken(reviews, tmp_path_factory):
    """Twelve steps with dropout."""
    folder = tmp_path_factory.mktemp("unbroken")
    flags = tiny_flags("ernie_doc", reviews, folder, epoch=3, save_steps=2, skip_steps=1, warmup_proportion=0.5)
    return flags, ernie.train(**flags), folder / "run"


@pytest.fixture
def stopped(unbroken, tmp_path):
    """The flags of that run, stopped by SIGTERM in the middle of its second epoch and of its warm-up."""
    flags = unbroken[0] | {"checkpoints": tmp_path / "run"}
    assert ranks.train(flags | {"faults": {"stop_after": 5}}) == {"exit_status": 143}
    assert sorted(path.name for path in (tmp_path / "run").glob("step_*")) == ["step_4", "step_5"]
    return flags


def assert_ends_alike(flags, unbroken, starts):
    _, metrics, folder = unbroken
    assert ernie.train(**flags) == metrics
    assert [line["step"] for line in events(flags["checkpoints"], "start")] == starts
    assert_same_weights(tensors(flags["checkpoints"] / "last"), tensors(folder / "last"))


def test_the_same_command_continues_and_then_reports(stopped, unbroken, caplog):
    assert_ends_alike(stopped, unbroken, [0, 5])
    assert "Resuming from step 5" in caplog.text
    for name in ("learning_rate", "loss"):
        ours, theirs = ([line[name] for line in events(run, "train")] for run in (stopped["checkpoints"], unbroken[2]))
        assert ours == theirs
    assert_ends_alike(stopped, unbroken, [0, 5])
    assert "finished already" in caplog.text


@pytest.mark.parametrize("name", ["model.safetensors", "optimizer.safetensors", "state.json", "config.json"])
@pytest.mark.slow
def test_a_truncated_checkpoint_falls_back(stopped, unbroken, name, caplog):
    path = stopped["checkpoints"] / "step_5" / name
    path.write_bytes(path.read_bytes()[:-9])
    assert_ends_alike(stopped, unbroken, [0, 4])
    assert f"{name} is missing or damaged" in caplog.text


def test_a_moved_folder_and_moved_data_continue(stopped, unbroken, tmp_path):
    moved = {
        "checkpoints": stopped["checkpoints"].rename(tmp_path / "moved"),
        "train_set": shutil.copy(stopped["train_set"], tmp_path),
    }
    assert_ends_alike(stopped | moved | {"batch_size": 3, "gradient_accumulation_steps": 2}, unbroken, [0, 5])


def test_init_checkpoint_resumes_ours(stopped, unbroken, tmp_path):
    flags = stopped | {"init_checkpoint": tmp_path / "run/step_4", "checkpoints": tmp_path / "other"}
    ernie.train(**flags)
    assert events(tmp_path / "other", "start")[0]["step"] == 4
    assert_same_weights(tensors(tmp_path / "other/last"), tensors(unbroken[2] / "last"))
    with pytest.raises(ernie.InputError, match="give it as --model"):
        ernie.train(**flags | {"batch_size": 5, "checkpoints": tmp_path / "third"})


def test_a_foreign_checkpoint_starts_a_fresh_schedule(reviews, tmp_path):
    source = shutil.copytree(FIXTURES / "reference/static", tmp_path / "old") / "params"
    shutil.copy(source / "cls_out_b", source / "@LR_DECAY_COUNTER@")
    flags = {"train_set": reviews[0], "vocab_path": VOCABULARY, "epoch": 1, "batch_size": 6, "skip_steps": 1}
    ernie.train(
        **flags, init_checkpoint=source, warmup_proportion=0.5, learning_rate=0.002, checkpoints=tmp_path / "run"
    )
    assert [line["learning_rate"] for line in events(tmp_path / "run", "train")] == [0, 0.001, 0.001, 0.0005]


def test_other_settings_or_data_are_refused(stopped, tmp_path):
    with pytest.raises(ernie.InputError, match=r"--learning_rate was 0\.003 and is now 0\.1.*--overwrite true"):
        ernie.train(**stopped | {"learning_rate": 0.1})
    other = stopped | {"train_set": write_reviews(tmp_path / "other.tsv", 24, seed=5), "max_steps": None}
    with pytest.raises(ernie.InputError, match="the train set was"):
        ernie.train(**other)
    (tmp_path / "run/notes.txt").write_text("mine")
    ernie.train(**other | {"overwrite": True})
    assert len(events(tmp_path / "run", "start")) == 1 and (tmp_path / "run/notes.txt").exists()


def test_a_full_disk_loses_no_checkpoint(stopped, unbroken, monkeypatch):
    def fill_up(path, tensors):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(ernie.InputError, match=r"step_6.*No space left"):
        patch.setattr(checkpoints, "write_tensors", fill_up)
        ernie.train(**stopped | {"keep_checkpoints": 1})
    assert not list(stopped["checkpoints"].glob(".*partial*"))
    assert_ends_alike(stopped, unbroken, [0, 5, 5])


def test_a_non_finite_step_stops_the_run_and_keeps_the_checkpoint(stopped, unbroken):
    with pytest.raises(ernie.InputError, match=r"Step 6: .*not finite"):
        ranks.train(stopped | {"faults": {"overflow_steps": [6]}})
    assert_ends_alike(stopped, unbroken, [0, 5, 5])


def test_a_kill_between_the_two_renames_of_best_is_mended(stopped, unbroken):
    (stopped["checkpoints"] / "best").rename(stopped["checkpoints"] / ".best.replaced")
    with (stopped["checkpoints"] / "events.jsonl").open("a") as file:
        file.write('{"event": "tra')
    assert_ends_alike(stopped, unbroken, [0, 5])


def test_two_runs_cannot_share_a_folder(stopped):
    holder = RunFolder(stopped["checkpoints"])
    holder.claim()
    with pytest.raises(ernie.InputError, match="another run is writing"):
        ernie.train(**stopped)
    holder.release()


def test_early_stopping_keeps_the_best(reviews, tmp_path):
    flags = tiny_flags("ernie", reviews, tmp_path, epoch=50, validation_steps=2, early_stopping_patience=3)
    metrics = ernie.train(**flags | {"warmup_proportion": 0})
    scores = [line["accuracy"] for line in events(tmp_path / "run", "eval")]
    assert len(scores) == scores.index(max(scores)) + 4 and metrics["dev"]["accuracy"] == max(scores)
    assert json.loads((tmp_path / "run/run.json").read_text())["finished"]


def test_nothing_of_the_users_is_deleted_unasked(stopped, tmp_path):
    with pytest.raises(ernie.InputError, match="would delete"):
        ernie.train(**stopped | {"model": tmp_path / "run/best", "overwrite": True})
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ernie.InputError, match=r"no run\.json"):
        ernie.train(**stopped | {"checkpoints": tmp_path})
    ernie.train(model=tmp_path / "run/best", test_set=stopped["dev_set"], checkpoints=tmp_path / "run")
    assert (tmp_path / "run/scored/test_predictions.jsonl").exists() and not (tmp_path / "run/metrics.json").exists()


def test_a_trial_makes_way_for_the_real_run(unbroken, tmp_path):
    flags = unbroken[0] | {"checkpoints": tmp_path}
    ernie.train(**flags, fast_dev_run=True)
    assert_ends_alike(flags, unbroken, [0])
