"""What the shell scripts hand to Python."""

import subprocess
from pathlib import Path

import pytest
from helpers import CHECKOUT, environment

from ernie.cli.flags import parse_flags
from ernie.options import TrainOptions

ARGUMENTS = ["2", "0", "4", "127.0.0.1", "my config.yaml", "my output"]


@pytest.fixture
def bash(fake_program):
    Path("my config.yaml").write_text("epoch: 1")
    echo = fake_program("echo python", "printf '%s\\n' \"$@\"; env | grep ^NCCL_; true")

    def run(*arguments, **variables):
        env = environment(ERNIE_PYTHON=str(echo), ERNIE_PADDLE="", **variables)
        return subprocess.run(["bash", *arguments], env=env, capture_output=True, text=True, timeout=30)

    return run


@pytest.fixture
def multinode(bash):
    return lambda *arguments, **variables: bash(CHECKOUT / "scripts/run_multinode.sh", *arguments, **variables)


@pytest.mark.parametrize(("visible", "launcher"), [("", False), ("2", False), ("0,1,3", True)])
def test_recipes_use_the_launcher_for_several_gpus(bash, four_gpus, visible, launcher):
    recipe = 'set -eu; source "$1"; set_up; train run_classifier.py --checkpoints "a b"'
    result = bash("-c", recipe, "recipe", CHECKOUT / "scripts/setup.sh", CUDA_VISIBLE_DEVICES=visible)
    prefix = [f"{CHECKOUT}/lanch.py", "--nproc_per_node", "3"] if launcher else []
    assert result.stdout.splitlines() == [*prefix, f"{CHECKOUT}/run_classifier.py", "--checkpoints", "a b"]


def test_presets_respect_the_users_variables(multinode):
    assert "NCCL_IB_DISABLE=1" in multinode(*ARGUMENTS, ERNIE_NETWORK="ethernet").stdout
    lines = multinode(*ARGUMENTS, "--dev_set", "a b", ERNIE_NETWORK="infiniband", NCCL_IB_TIMEOUT="9").stdout
    expected = {"NCCL_IB_DISABLE=0", "NCCL_IB_TIMEOUT=9", "--config=my config.yaml", "--checkpoints=my output", "a b"}
    assert expected <= set(lines.splitlines())
    assert multinode(*ARGUMENTS, ERNIE_NETWORK="wifi").returncode == 2


def test_no_copy_of_the_configuration_is_lost(multinode):
    for epoch in (1, 1, 2):
        Path("my config.yaml").write_text(f"epoch: {epoch}")
        multinode(*ARGUMENTS)
    copies = {path.name: path.read_text() for path in Path("my output").iterdir()}
    assert copies == {"config.yaml": "epoch: 2", "config.yaml.~1~": "epoch: 1"}


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (0, "0", "NODES 0"),
        (1, "2", "NODE_RANK 2"),
        (2, "all", "GPUS_PER_NODE all"),
        (3, "", "MASTER_IP"),
        (4, "missing.yaml", "CONFIG missing.yaml"),
        (5, "my config.yaml/output", "OUTPUT_DIR"),
        (5, None, "six arguments"),
    ],
)
def test_a_bad_argument_gives_one_message(multinode, place, value, message):
    result = multinode(*ARGUMENTS[:place], *([] if value is None else [value]), *ARGUMENTS[place + 1 :])
    assert result.returncode == 2 and message in result.stderr and result.stderr.count("\n") == 1


def test_the_example_configuration_is_valid():
    flags = parse_flags("train", "", TrainOptions, ["--config", str(CHECKOUT / "scripts/multinode.yaml")])
    assert (CHECKOUT / flags["train_set"]).is_file() and (CHECKOUT / flags["dev_set"]).is_file()
