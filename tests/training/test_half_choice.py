"""Which half-precision type each command takes. Paddle is made to claim a card."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from helpers import FIXTURES
from recorded import paddle

from ernie.automl.options import AutoOptions
from ernie.cli.flags import parse_flags
from ernie.inference import paddle_engine, predictor
from ernie.kernels import onednn
from ernie.models.loading import read_config
from ernie.options import LoadOptions, TrainOptions
from ernie.training import session
from ernie.training.hyperparameters import NEW_RUN, Began
from ernie.training.precision import half_precision
from ernie.training.world import World
from tokenization import InputError

CONFIGS = {name: read_config(FIXTURES / "families" / name) for name in ("albert", "modernbert", "t5")}
RECIPE = {"use_amp": True, "amp_dtype": "auto"}
F16, B16 = "float16", "bfloat16"


@pytest.fixture
def card(monkeypatch):
    return lambda major: monkeypatch.setattr(paddle.device.cuda, "get_device_capability", lambda: (major, 0))


def options_of(command, line):
    kind = AutoOptions if command == "auto" else TrainOptions
    options = kind.parse(parse_flags(command, "", kind, line.split()))
    return options.for_training if command == "auto" else options


@pytest.mark.parametrize(
    ("command", "line", "family", "by_capability"),  # for capabilities 6, 7 and 8
    [
        ("auto", "", "albert", (None, F16, B16)),
        ("auto", "", "modernbert", (None, None, B16)),
        ("auto", "", "t5", (None, None, B16)),
        ("auto", "--use_amp false", "albert", (None, None, None)),
        ("auto", "--use_amp true", "albert", (None, F16, F16)),
        ("auto", "--amp_dtype float16", "modernbert", (None, F16, F16)),
        ("train", "", "albert", (None, None, None)),
        ("train", "--amp_dtype bfloat16", "albert", (None, None, None)),
        ("train", "--use_amp true", "albert", (None, F16, F16)),
        ("train", "--use_amp true", "t5", (None, None, B16)),
        ("train", "--use_amp true --amp_dtype auto", "albert", (None, F16, B16)),
        ("train", "--use_amp true --amp_dtype auto --tensor_parallel_size 2", "albert", (None, None, B16)),
    ],
)
def test_the_type_on_a_gpu(command, line, family, by_capability, card, caplog):
    for major, expected in zip((6, 7, 8), by_capability, strict=True):
        card(major)
        assert half_precision(options_of(command, line), "gpu", CONFIGS[family]) == expected
    assert ("overflows float16" in caplog.text) == (family == "t5" and command == "train")
    assert line or not caplog.text


def test_bfloat16_is_refused_on_an_older_card(card):
    card(7)
    with pytest.raises(InputError, match="this GPU does not support it"):
        half_precision(options_of("auto", "--amp_dtype bfloat16"), "gpu")


@pytest.mark.parametrize(
    ("line", "expected"),
    [("", None), ("--amp_dtype bfloat16", None), ("--use_amp true", None), ("--use_amp true --amp_dtype auto", B16)],
)
def test_a_cpu_takes_half_precision_only_when_asked(line, expected, monkeypatch, caplog):
    monkeypatch.setattr(onednn, "has_bfloat16", lambda: True)
    assert half_precision(options_of("auto", line), "cpu") == expected
    assert ("has no effect" in caplog.text) == (line == "--use_amp true")


@pytest.mark.parametrize(
    ("flags", "world", "began", "expected"),
    [
        (RECIPE, World(), NEW_RUN, B16),
        (RECIPE, World(), Began(2), None),
        ({"use_amp": True}, World(), Began(2), F16),
        (RECIPE, SimpleNamespace(gather=lambda own: [own, B16]), NEW_RUN, B16),
        (RECIPE, SimpleNamespace(gather=lambda own: [own, F16]), NEW_RUN, None),
    ],
)
def test_ranks_agree_and_an_earlier_run_keeps_its_type(flags, world, began, expected, card):
    card(8)
    prepared = SimpleNamespace(spec=SimpleNamespace(config=CONFIGS["albert"]), datasets={"train": []})
    assert session._agreed_half_type(TrainOptions(**flags), "gpu", prepared, world, began) == expected


def test_prediction_replaces_float16_for_t5(card, monkeypatch):
    from ernie.inference.embedding import load_embedder

    card(8)
    monkeypatch.setattr(predictor, "choose_device", lambda *_: "gpu")
    monkeypatch.setattr(paddle_engine, "PaddleEngine", lambda model, max_tokens, half: Mock(half=half))
    flags = {"vocab_path": FIXTURES / "reference/static/vocab.txt", "use_amp": True}
    for family, expected in (("t5", B16), ("albert", F16)):
        options = LoadOptions.parse(flags | {"model": FIXTURES / "families" / family})
        assert load_embedder(options).predictor.engine.half == expected
