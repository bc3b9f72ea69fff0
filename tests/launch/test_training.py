"""Real training on two ranks, started in each supported way."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from helpers import (
    CHECKOUT,
    FIXTURES,
    NO_DROPOUT,
    SHARED,
    as_arguments,
    assert_same_weights,
    needs_shared,
    tensors,
    tiny_config,
    tiny_flags,
)

import ernie
from ernie.launch.cluster import free_ports
from ernie.launch.devices import count_gpus

NODE_ADDRESSES = ("192.0.2.1", "192.0.2.2")  # they exist only inside the test's namespaces


@pytest.fixture(scope="module")
def flags(reviews, tmp_path_factory):
    """Those of a one-process run, which has been made."""
    flags = tiny_flags("ernie_doc", reviews, tmp_path_factory.mktemp("one_process"), **NO_DROPOUT)
    ernie.train(**flags)
    return flags


def assert_matches_one_process(folder, flags):
    assert_same_weights(tensors(Path(folder, "last")), tensors(flags["checkpoints"] / "last"), tolerance=1e-5)
    ours, theirs = (json.loads(Path(run, "metrics.json").read_text())["dev"] for run in (folder, flags["checkpoints"]))
    assert (ours["documents"], ours["accuracy"]) == (theirs["documents"], theirs["accuracy"])


def finish(process):
    output, errors = process.communicate(timeout=180)
    assert process.returncode == 0, output + errors
    return output, errors


@pytest.mark.slow
def test_killing_one_rank_ends_the_job(flags, processes):
    endless = flags | {"checkpoints": "run", "epoch": 1000, "skip_steps": 1}
    launcher = processes.launch("--nproc_per_node", 2, "-m", "ernie", "train", *as_arguments(endless))
    journal = Path("run/events.jsonl")
    processes.until(lambda: launcher.poll() is not None or (journal.exists() and journal.read_text().count("\n") > 2))
    assert launcher.poll() is None, launcher.communicate()
    workers = processes.children(launcher.pid)
    (second,) = (pid for pid in workers if b"PADDLE_TRAINER_ID=1\0" in Path(f"/proc/{pid}/environ").read_bytes())
    os.kill(second, signal.SIGKILL)
    errors = launcher.communicate(timeout=15)[1]
    assert launcher.returncode == 137 and "rank 1 was killed by SIGKILL" in errors
    assert len(workers) == 2 and not processes.states(workers)


@pytest.mark.slow
def test_paddles_own_launcher(flags, processes, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")  # that launcher reads an empty list as one GPU
    if count_gpus() == 1:
        pytest.skip("Paddle's launcher starts no more processes than there are GPUs")
    launcher = [sys.executable, "-m", "paddle.distributed.launch", "--nproc_per_node", 2, "--host", "127.0.0.1"]
    launcher += ["--master", f"127.0.0.1:{free_ports(1)[0]}", CHECKOUT / "run_classifier.py"]
    arguments = as_arguments(flags | {"checkpoints": "run", "batch_size": 3})
    finish(processes.start(*launcher, *arguments, GLOO_SOCKET_IFNAME="lo", no_proxy="127.0.0.1"))
    assert_matches_one_process("run", flags)


@needs_shared
@pytest.mark.slow
def test_the_originals_script_runs_unedited(fake_program, processes):
    fake_program("hostname", "echo 127.0.0.1")
    fake_program("python", f'exec {shlex.quote(sys.executable)} "$@"')
    for name in ("lanch.py", "run_classifier.py"):
        Path(name).symlink_to(CHECKOUT / name)
    model, data = Path("configs/base/en"), Path("data/imdb")
    shutil.copytree(FIXTURES / "tokenizers/format_1/bpe", model, ignore=shutil.ignore_patterns("ernie_tokenizer.json"))
    config = tiny_config("ernie_doc", model, vocab_size=320, num_hidden_layers=1, max_position_embeddings=512)
    settings = json.loads(config.read_text())
    config.unlink()
    del settings["model_type"]  # the original's files have none
    (model / "ernie_config.json").write_text(json.dumps(settings))
    data.mkdir(parents=True)
    for name, count in (("train.txt", 36), ("test.txt", 12)):
        rows = [f'{n}\t{n % 2}\t{2 + n % 2 * 7}\t"Well." The film is {("bad", "good")[n % 2]}.\n' for n in range(count)]
        (data / name).write_text("".join(["qid\tlabel\tscore\ttext_a\n", *rows]))

    output, errors = finish(processes.start("bash", SHARED / "reference/original_run_imdb.sh"))
    assert json.loads(output)["dev"]["documents"] == 12
    assert "2 rank(s)" in errors and Path("log/job.log.1").exists()
    assert ernie.load("output/best", device="cpu").predict(["The film is good."])[0]["label"] in ("0", "1")


@pytest.fixture
def two_nodes():
    """Two network namespaces, joined by a cable whose ends are both eth0. Each has a docker0 that comes first."""
    names = [f"ernie-test-{uuid.uuid4().hex[:12]}" for _ in NODE_ADDRESSES]
    commands = [f"netns add {name}" for name in names]
    commands += [f"-n {name} link add docker0 type veth peer name veth0" for name in names]
    commands += [f"-n {names[0]} link add eth0 type veth peer name eth0 netns {names[1]}"]
    for name, address in zip(names, NODE_ADDRESSES, strict=True):
        commands += [
            f"-n {name} address add 198.51.100.1/24 dev docker0",
            f"-n {name} address add {address}/24 dev eth0",
        ]
        commands += [f"-n {name} link set {link} up" for link in ("lo", "docker0", "veth0", "eth0")]
    if not shutil.which("ip"):
        pytest.skip("cannot create network namespaces: the program `ip` is missing")
    try:
        for command in commands:
            result = subprocess.run(["ip", *command.split()], capture_output=True, text=True)
            if result.returncode:
                pytest.skip(f"cannot create network namespaces: {result.stderr.strip()}")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


@pytest.mark.slow
def test_two_nodes_match_one(two_nodes, flags, processes):
    Path("my config.json").write_text(json.dumps(flags, default=str))
    nodes = [
        processes.start(
            *("ip", "netns", "exec", name, "bash", CHECKOUT / "scripts/run_multinode.sh"),
            *(2, node, 1, NODE_ADDRESSES[0], "my config.json", f"disk {node}", "--batch_size", 3),
            ERNIE_PYTHON=sys.executable,
        )
        for node, name in enumerate(two_nodes)
    ]
    for node in nodes:
        errors = finish(node)[1]
        assert "talk over eth0" in errors
    assert_matches_one_process("disk 0", flags)
    assert Path("disk 0/config.json").read_text() == Path("my config.json").read_text()
    assert [path.name for path in Path("disk 1").rglob("*")] == ["log", "job.log.1"]
