"""Tiny models, generated data and command runners for all the tests."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ernie.models.loading import load_weights
from ernie.weights import DownloadError, read_tensors

CHECKOUT = Path(__file__).resolve().parents[1]
FIXTURES = CHECKOUT / "tests" / "fixtures"
SHARED = CHECKOUT.parent / "shared"
VOCABULARY = FIXTURES / "reference" / "static" / "vocab.txt"  # five special tokens, then w5 to w127

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the folder `shared` beside the checkout")


def slow_but(quick, values):
    """Parameters of which one stays in the test command."""
    return [pytest.param(value, marks=() if value == quick else pytest.mark.slow) for value in values]


def hub_weights(name):
    try:
        return load_weights(name)
    except DownloadError as error:
        pytest.skip(f"cannot download {name}: {error}")


def words(generator, count, low=5, high=128):
    return " ".join(f"w{generator.randrange(low, high)}" for _ in range(count))


def write_rows(path, rows, header=("id", "label", "text")):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [header, *rows]), encoding="utf-8")
    return path


def write_reviews(path, count, seed, lengths=(1, 5, 14, 15, 30, 70)):
    """The two labels draw on different words."""
    generator = random.Random(seed)
    rows = [
        (
            f"r{index}",
            ("neg", "pos")[index % 2],
            words(generator, generator.choice(lengths), *((5, 25), (25, 45))[index % 2]),
        )
        for index in range(count)
    ]
    return write_rows(path, rows)


def tiny_config(architecture, folder, **changes):
    config = {
        "model_type": architecture,
        "vocab_size": 128,
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "intermediate_size": 64,
        "max_position_embeddings": 16,
        "memory_len": 6,
        "initializer_range": 0.1,
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
    }
    path = folder / f"{architecture}.json"
    path.write_text(json.dumps(config | changes))
    return path


NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "classifier_dropout": 0}


def tiny_flags(architecture, files, folder, config=None, **changes):
    return {
        "ernie_config_path": tiny_config(architecture, folder, **config or {}),
        "vocab_path": VOCABULARY,
        "train_set": files[0],
        "dev_set": files[1],
        "checkpoints": folder / "run",
        "epoch": 1,
        "batch_size": 6,
        "learning_rate": 3e-3,
        "device": "cpu",
    } | changes


def as_arguments(flags):
    return [part for name, value in flags.items() if value is not None for part in (f"--{name}", str(value))]


def environment(**changes):
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(CHECKOUT), str(CHECKOUT / "tests")])} | changes


def python(*arguments, env=None, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=environment(**env or {}), capture_output=True, text=True, timeout=240, **options)


def tensors(folder):
    return read_tensors(Path(folder) / "model.safetensors")


def events(folder, kind):
    lines = map(json.loads, (Path(folder) / "events.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == kind]


def probabilities(answers):
    return np.array([list(answer["probabilities"].values()) for answer in answers])


def assert_same_weights(ours, theirs, tolerance=0.0):
    """Adam amplifies the rounding noise of a gradient that is zero in theory, so those may differ."""
    assert ours.keys() == theirs.keys()
    for name in ours:
        if not (tolerance and name.endswith(("key.bias", "position.bias", "position_norm.bias", "span.bias"))):
            np.testing.assert_allclose(ours[name], theirs[name], rtol=0, atol=tolerance, err_msg=name)
