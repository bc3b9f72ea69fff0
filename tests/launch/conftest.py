import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import CHECKOUT, environment

INHERITED = ("PADDLE_", "MASTER_", "NCCL_", "GLOO_", "OMP_NUM_THREADS", "FLAGS_selected_gpus", "ERNIE_NETWORK")

PRELUDE = """
import json, os, signal, subprocess, sys, time
from pathlib import Path

rank = int(os.environ["PADDLE_TRAINER_ID"])

def ready(*other_pids):
    Path(f"draft.{rank}").write_text(" ".join(map(str, [os.getpid(), *other_pids])))
    os.rename(f"draft.{rank}", f"pids.{rank}")

def wait_for(peer):
    while not Path(f"pids.{peer}").exists():
        time.sleep(0.01)
"""


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch, tmp_path):
    """No GPUs, no cluster variables, and a working directory with a space in its name."""
    for name in [name for name in os.environ if name.startswith(INHERITED)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "my work").mkdir()
    monkeypatch.chdir(tmp_path / "my work")


@pytest.fixture
def four_gpus(fake_program, monkeypatch):
    fake_program("nvidia-smi", 'for n in 0 1 2 3; do echo "GPU $n: Fake (UUID: GPU-$n)"; done')
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


@pytest.fixture
def script():
    def write(body):
        Path("my script.py").write_text(PRELUDE + body)
        return "my script.py"

    return write


def state_and_parent(pid):
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    except OSError:
        return "X", None
    return state, int(parent)


class Processes:
    """Starts commands in the background, and looks at the workers that called `ready`."""

    def __init__(self):
        self.started = []

    def start(self, *command, **variables):
        process = subprocess.Popen(
            list(map(str, command)),
            env=environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def launch(self, *arguments):
        return self.start(sys.executable, CHECKOUT / "lanch.py", *arguments)

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.01)

    def workers(self, count):
        files = [Path(f"pids.{rank}") for rank in range(count)]
        self.until(lambda: all(file.exists() for file in files))
        return [int(pid) for file in files for pid in file.read_text().split()]

    def children(self, parent):
        pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
        return [pid for pid in pids if state_and_parent(pid)[1] == parent]

    def states(self, pids):
        """Of those that are alive: R, S, T and so on."""
        return [state for state, _ in map(state_and_parent, pids) if state not in "ZX"]

    def assert_gone(self, pids):
        self.until(lambda: not self.states(pids), seconds=3)


@pytest.fixture
def processes():
    processes = Processes()
    yield processes
    for process in processes.started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
