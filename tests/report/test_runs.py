"""The report, the collapse warning and the dashboards of real runs."""

import random
import struct
import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import ranks
from helpers import events, tiny_flags, words, write_rows

import ernie


@pytest.fixture
def flags(reviews, tmp_path):
    return tiny_flags("ernie", reviews, tmp_path, skip_steps=1)


def page_in(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "default-src 'none'" in page
    assert not any(part in page for part in ("<script", "://", "url(", str(folder.parents[1])))
    return page


def tensorboard_steps(folder, tag):
    from tensorboardX.proto.event_pb2 import Event

    [path] = (folder / "logs").iterdir()
    data, steps = path.read_bytes(), []
    while data:  # length, checksum, record, checksum
        [length] = struct.unpack_from("<Q", data)
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        steps += [event.step for value in event.summary.value if value.tag == tag]
    return steps


def test_a_run_that_stops_early_and_a_later_scoring_run(flags, tmp_path):
    run, unlabelled = flags["checkpoints"], write_rows(tmp_path / "test.tsv", [("w5 w6",)], ("text",))
    changes = {"learning_rate": 0, "validation_steps": 1, "early_stopping_patience": 1, "test_set": unlabelled}
    accuracy = ernie.train(**flags | changes)["dev"]["accuracy"]
    page = page_in(run)
    for part in ("stopped early", f"{accuracy:.3f}", "Dev accuracy", "Confusion matrix", "without labels", "--score:"):
        assert part in page
    ernie.train(model=run / "best", dev_set=flags["dev_set"], checkpoints=run, device="cpu")
    assert "Scoring report" in page_in(run / "scored") and page_in(run) == page


def test_a_trial_without_a_dev_set(flags):
    ernie.train(**flags | {"dev_set": None, "fast_dev_run": True})
    page = page_in(flags["checkpoints"])
    assert all(part in page for part in ("--fast_dev_run", "Nothing was scored", "Learning rate"))


def test_collapsed_pairs_are_warned_of_and_unread_text_only_once(flags, tmp_path, caplog):
    text = words(random.Random(0), 60)
    rows = [(label, "w7 w8", text) for label in "abab"]
    pairs = write_rows(tmp_path / "pairs.tsv", rows, ("label", "text_a", "text_b"))
    ernie.train(**flags | {"train_set": pairs, "dev_set": pairs, "max_segments": 2})
    page = page_in(flags["checkpoints"])
    assert all("collapsed to one class" in told and "--learning_rate" in told for told in (caplog.text, page))
    assert 'class="unread"' in page and page.count('class="text"') == 4
    assert not [record for record in caplog.records if record.name.startswith("ernie.inference")]


def test_a_run_is_unfinished_until_it_has_its_report_and_resumes_with_whole_curves(flags, monkeypatch):
    pytest.importorskip("tensorboardX")
    run, flags = flags["checkpoints"], flags | {"dashboard": "tensorboard", "save_steps": 2}
    with monkeypatch.context() as patch, pytest.raises(ernie.InputError, match=r"report\.html: cannot be written"):
        patch.setattr("ernie.report.conclusion.write_report", Mock(side_effect=OSError("disk full")))
        ernie.train(**flags)
    (run / "step_4" / "state.json").unlink()
    ernie.train(**flags)
    assert [event["step"] for event in events(run, "train")] == [1, 2, 3, 4, 3, 4]
    assert "Resumed at step 2" in page_in(run)
    assert tensorboard_steps(run, "train/loss") == [1, 2, 3, 4] and tensorboard_steps(run, "dev/accuracy") == [4]


def test_visualdl_gets_the_scalars(flags, monkeypatch):
    writer = Mock()
    monkeypatch.setitem(sys.modules, "visualdl", SimpleNamespace(LogWriter=Mock(return_value=writer)))
    metrics = ernie.train(**flags, dashboard="visualdl", max_steps=1)
    writer.add_scalar.assert_any_call("dev/accuracy", metrics["dev"]["accuracy"], 1)
    writer.close.assert_called_once()


@pytest.mark.parametrize(
    ("name", "module", "remedy"),
    [("tensorboard", "tensorboardX", r"\[dashboard\]"), ("visualdl", "visualdl", "pip install visualdl")],
)
def test_a_missing_library_is_refused_before_training(flags, monkeypatch, name, module, remedy):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ernie.InputError, match=remedy):
        ernie.train(**flags, dashboard=name)
    assert not flags["checkpoints"].exists()


@pytest.mark.slow
def test_two_ranks_write_one_report_and_one_log(flags, tmp_path):
    pytest.importorskip("tensorboardX")
    ranks.launch(2, [flags | {"dashboard": "tensorboard", "learning_rate": 0}], tmp_path)
    assert "--score:" in page_in(flags["checkpoints"])
    assert tensorboard_steps(flags["checkpoints"], "train/loss") == [1, 2]
