"""SIGKILL at random moments. ERNIE_TEST_KILLS=20 runs more of them than CI does."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest
from helpers import CHECKOUT, as_arguments, environment, events, python, tiny_flags

KILLS = int(os.environ.get("ERNIE_TEST_KILLS", "2"))


def wait_for_a_new_start(folder, process):
    def starts():
        event_log = folder / "events.jsonl"
        return event_log.read_text().count('"start"') if event_log.exists() else 0

    before, deadline = starts(), time.monotonic() + 120
    while starts() == before and process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.005)


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2])
def test_a_killed_run_ends_bit_identical(count, reviews, tmp_path):
    flags = tiny_flags("ernie_doc", reviews, tmp_path, epoch=2 + 2 * KILLS, batch_size=4 // count, save_steps=1)
    launcher = [CHECKOUT / "lanch.py", "--nproc_per_node", str(count)] if count > 1 else []

    def start(folder):
        command = [*launcher, CHECKOUT / "run_classifier.py", *as_arguments(flags | {"checkpoints": folder})]
        return subprocess.Popen([sys.executable, *command], env=environment(), cwd=tmp_path, stderr=subprocess.DEVNULL)

    assert start(tmp_path / "whole").wait(600) == 0
    broken, generator, during_saves = tmp_path / "broken", random.Random(count), 0
    for kill in range(KILLS):
        process = start(broken)
        wait_for_a_new_start(broken, process)
        time.sleep(generator.uniform(0, 0.4))
        while kill % 2 and process.poll() is None and not list(broken.glob(".*partial*")):
            pass  # every other kill waits for a save to begin
        process.kill()
        assert process.wait() == -signal.SIGKILL
        during_saves += bool(list(broken.glob(".*partial*")))
    assert start(broken).wait(600) == 0

    print(f"{during_saves} of {KILLS} kills came during a save")
    assert len(events(broken, "start")) == KILLS + 1
    for name in ("last/model.safetensors", "best/model.safetensors", "metrics.json"):
        assert (broken / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.parametrize(
    ("launcher", "sent"),
    [([], signal.SIGINT), ([], signal.SIGUSR1), ([CHECKOUT / "lanch.py", "--nproc_per_node", "2"], signal.SIGUSR1)],
)
@pytest.mark.slow
def test_a_signal_to_stop_saves_first(launcher, sent, reviews, tmp_path):
    flags = as_arguments(tiny_flags("ernie", reviews, tmp_path, epoch=999, skip_steps=1))
    command = [sys.executable, *launcher, "-m", "ernie", "train", *flags]
    process = subprocess.Popen(command, env=environment(), cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    next(line for line in process.stderr if line.startswith("step 2/"))
    process.send_signal(sent)
    rest = process.communicate(timeout=60)[1]
    [saved] = events(tmp_path / "run", "checkpoint")
    assert process.returncode == 128 + sent and rest.endswith("to continue.\n")
    assert f"Stopped at step {saved['step']} and saved" in rest


@pytest.mark.slow
def test_one_process_needs_no_unix_signals_and_the_launcher_says_that_it_does(reviews, tmp_path):
    code = "import signal, sys; del signal.SIGHUP, signal.SIGUSR1; from ernie.cli import main; sys.exit(main())"
    flags = as_arguments(tiny_flags("ernie", reviews, tmp_path, max_steps=1))
    assert python("-c", code, "train", *flags).returncode == 0
    refused = python("-c", code, "launch", "-m", "ernie", "train", *flags)
    assert refused.returncode == 2 and refused.stderr.count("\n") == 1 and "Linux" in refused.stderr
