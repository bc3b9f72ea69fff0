"""A model folder that was damaged after it was written is refused, by the file's name."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import FIXTURES, python, tensors, tiny_flags

import ernie
from ernie.cli import main
from ernie.weights import write_tensors

OLD = FIXTURES / "stored/format_1/models/classification/model"


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2].rstrip())


def zero_half(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def with_labels(labels):
    def change(path):
        description = json.loads(path.read_text())
        description["task"]["labels"] = labels
        path.write_text(json.dumps(description))

    return change


@pytest.mark.parametrize("age", ["new", "old"])
@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("vocab.txt", cut_short),
        ("model.safetensors", zero_half),
        ("model.safetensors", cut_short),
        ("ernie_tokenizer.json", Path.unlink),
        ("config.json", with_labels(["a", "a"])),
        ("config.json", with_labels(None)),
        ("config.json", with_labels([1, None])),
    ],
)
def test_damage_ends_in_one_line(age, name, damage, encoder, reviews, tmp_path, capsys):
    if age == "new":
        ernie.train(model=encoder, train_set=reviews[0], checkpoints=tmp_path / "run", max_steps=1, head_init="random")
    folder = shutil.copytree(OLD if age == "old" else tmp_path / "run/best", tmp_path / "model")
    damage(folder / name)
    assert main(["predict", "--model", str(folder), "--input", str(reviews[1])]) == 2
    assert name in capsys.readouterr().err.splitlines()[-1]


def test_an_old_pretrained_model_whose_vocabulary_lacks_whole_lines(tmp_path):
    folder = shutil.copytree(OLD, tmp_path / "model")
    lines = (folder / "vocab.txt").read_text().splitlines(keepends=True)
    (folder / "vocab.txt").write_text("".join(lines[:60]))
    assert ernie.load(folder).spec.tokenizer.vocab_size == 60  # as a model made with so small a vocabulary is
    learnt = np.random.default_rng(0).normal(size=(128, 8)).astype(np.float32)
    write_tensors(folder / "model.safetensors", tensors(folder) | {"encoder.words.weight": learnt})
    with pytest.raises(ernie.InputError, match=r"vocab\.txt is cut short"):
        ernie.load(folder)


def test_damaged_metrics_are_named_and_can_be_written_again(reviews, tmp_path):
    flags = tiny_flags("ernie", reviews, tmp_path, max_steps=1)
    expected = ernie.train(**flags)["dev"]
    cut_short(tmp_path / "run/metrics.json")
    with pytest.raises(ernie.InputError, match=r"metrics\.json is damaged"):
        ernie.train(**flags)
    (tmp_path / "run/metrics.json").unlink()
    assert ernie.train(**flags)["dev"] == pytest.approx(expected)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
@pytest.mark.parametrize("output", ["-", "answers.jsonl"])
@pytest.mark.slow
def test_a_full_disk_ends_in_one_line(output, tmp_path):
    script = (
        "import os, resource, sys; from ernie.cli import main; os.dup2(os.open('/dev/full', os.O_WRONLY), 1);"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); sys.exit(main(sys.argv[1:]))"
    )
    files = ["--model", OLD, "--input", OLD.parent / "input.jsonl", "--output", output]
    done = python("-B", "-c", script, "predict", *files, cwd=tmp_path)
    assert done.returncode == 2 and "Traceback" not in done.stderr and "space" in done.stderr.splitlines()[-1]
    assert list(tmp_path.iterdir()) == []


def test_an_old_model_that_was_pruned_opens_with_a_warning(tmp_path, caplog):
    folder, name = shutil.copytree(OLD, tmp_path / "model"), "encoder.layers.0.contract.weight"
    write_tensors(folder / "model.safetensors", tensors(folder) | {name: np.triu(tensors(folder)[name])})
    assert ernie.load(folder).task.labels == ["a", "b"] and "Unless the model was pruned" in caplog.text


def test_an_old_export_with_a_cut_vocabulary_is_refused(tmp_path):
    cut_short(shutil.copytree(OLD.parents[1] / "onnx/model", tmp_path / "model") / "vocab.txt")
    with pytest.raises(ernie.InputError, match=r"vocab\.txt is cut short"):
        ernie.load(tmp_path / "model")
