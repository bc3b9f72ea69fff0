"""A mistake gets one message, with status 2, before training starts."""

import shutil

import pytest
from helpers import as_arguments, python, tiny_flags, write_rows

from ernie.cli import main
from ernie.cli.flags import parse_flags
from ernie.options import TrainOptions

GOOD = [(0, "neg", "w5"), (1, "pos", "w6")]


@pytest.fixture
def refused(reviews, tmp_path, capsys):
    def attempt(**changes):
        status = main(["train", *as_arguments(tiny_flags("ernie_doc", reviews, tmp_path) | changes)])
        output = capsys.readouterr()
        assert (status, output.out, output.err.count("error: ")) == (2, "", 1)
        assert not (tmp_path / "run/events.jsonl").exists()
        return output.err

    return attempt


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"do_train": "ture"}, "--do_train ture: use true or false. Did you mean 'true'?"),
        ({"train_all": "Fasle"}, "Did you mean 'false'?"),
        ({"max_seq_len": 1024}, "at most 16 positions. Use 16 or less; whole documents are read anyway"),
        ({"max_seq_len": 3}, "no room"),
        ({"train_set": "nowhere.tsv"}, "--train_set nowhere.tsv: no such file"),
        ({"do_test": "true", "test_set": ""}, "Give --test_set"),
        ({"learning_rat": 1}, "Did you mean '--learning_rate'?"),
        ({"batch_size": 0}, "at least 1"),
        ({"learning_rate": "nan"}, "use a number"),
        ({"epoch": "1.5"}, "whole number"),
        ({"lr_scheduler": "noam"}, "linear_warmup_decay, noam_decay"),
        ({"num_labels": 5}, "has 2 labels"),
        ({"task": "clasification"}, "Did you mean 'classification'?"),
        ({"checkpoints": "/dev/null/run"}, "--checkpoints: cannot write"),
        ({"ernie_config_path": ""}, "Give --model"),
    ],
    ids=str,
)
def test_flags(refused, flags, words):
    assert words in refused(**flags)


@pytest.mark.parametrize(
    ("row", "words"), [((2, "pos", " "), "empty"), ((2, "POS", "w7"), "'POS'"), ((2, "pos"), "2 ")]
)
def test_rows(refused, tmp_path, row, words):
    message = refused(dev_set=write_rows(tmp_path / "dev.tsv", [*GOOD, row]))
    assert "dev.tsv, line 4" in message and words in message


def test_truncated_weights(refused, trained, tmp_path):
    folder = shutil.copytree(trained / "best", tmp_path / "model")
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:9000])
    assert "model.safetensors" in refused(model=folder, ernie_config_path=None)


def test_idle_flags_are_named_in_one_line(reviews, tmp_path, caplog):
    flags = tiny_flags("ernie", reviews, tmp_path, use_vars="False", num_iteration_per_drop_scope=10, fast_dev_run=1)
    assert main(["train", *as_arguments(flags), "--init_checkpoint", ""]) == 0
    assert "These flags have no effect: --use_vars, --num_iteration_per_drop_scope." in caplog.messages


def test_without_paddle_a_command_says_what_to_install(trained, reviews):
    code = "import sys; sys.modules['paddle'] = None; from ernie.cli import main; sys.exit(main(sys.argv[1:]))"
    result = python("-c", code, "predict", "--model", trained / "best", "--input", reviews[1])
    assert result.returncode == 2 and '".[cpu]"' in result.stderr and "Traceback" not in result.stderr


def test_the_command_line_wins_over_the_config_and_that_over_a_recipe(tmp_path):
    (tmp_path / "run.yaml").write_text("epoch: 2\nbatch_size: 3\ntext_column: no\n")
    arguments = [
        "--batch_size",
        "4",
        "--config",
        str(tmp_path / "run.yaml"),
        "--default=epoch=9",
        "--default=random_seed=5",
    ]
    flags = parse_flags("train", "", TrainOptions, arguments)
    assert flags == {"epoch": "2", "batch_size": "4", "text_column": "no", "random_seed": "5"}
