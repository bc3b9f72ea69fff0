"""Output, failures and signals, with small scripts for workers."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from ernie.cli import main
from ernie.launch import supervisor, worker

SAVES_ON_SIGNAL = """
received = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, _: received.append(number))
ready()
while not received:
    time.sleep(0.01)
time.sleep(0.2 + 0.3 * rank)
Path(f"saved.{rank}").write_text(str(received))
sys.exit(128 + received[0])
"""


@pytest.fixture
def launch(script, monkeypatch):
    monkeypatch.setattr(supervisor, "KILL_SECONDS", 0.3)
    monkeypatch.setattr(supervisor, "SAME_ERROR_SECONDS", 0.3)
    return lambda body, *flags: main(["launch", "--nproc_per_node", "2", script(body), *flags])


def test_rank_0_is_on_the_terminal_and_logs_are_appended(launch, capfd):
    for _ in range(2):
        assert launch("print('result', rank, sys.argv[1:]); print('progress', rank, file=sys.stderr)", "a b", "") == 0
        output, errors = capfd.readouterr()
        assert output == "result 0 ['a b', '']\n" and "progress 0" in errors and "progress 1" not in errors
    for rank in (0, 1):
        log = Path(f"log/job.log.{rank}").read_text()
        assert log.count(f"result {rank}") == log.count(f"progress {rank}") == 2


def test_a_module_runs_and_the_configuration_is_printed(script, capfd, caplog):
    Path(script("print('x' * 3_000_000)")).rename("module.py")
    assert main(["launch", "--print_config", "True", "-m", "module"]) == 0
    assert len(capfd.readouterr().out) == 3_000_001 and "PADDLE_TRAINERS_NUM=1" in caplog.text


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [("sys.exit(7)", 7, "exited with status 7"), ("os.kill(os.getpid(), 9)", 137, "was killed by SIGKILL")],
)
def test_the_first_failure_stops_even_a_stuck_rank(launch, processes, capfd, ending, status, words):
    body = f"""
signal.signal(signal.SIGTERM, lambda *_: Path("terminated").touch())
ready(subprocess.Popen(["sleep", "60"]).pid)
if rank == 1:
    wait_for(0)
    print(*(f"line {{n}}." for n in range(100)), sep="\\n", file=sys.stderr)
    {ending}
time.sleep(60)
"""
    began = time.monotonic()
    assert launch(body) == status
    assert time.monotonic() - began < 15 and Path("terminated").exists()
    errors = capfd.readouterr().err
    assert f"rank 1 {words}" in errors and "line 99." in errors and "line 9." not in errors
    processes.assert_gone(processes.workers(2))


@pytest.mark.parametrize("delays", [(0, 0), (0.1, 0), (60, 0), (0, 60)])
def test_a_user_error_is_shown_once(launch, capfd, delays):
    assert launch(f"time.sleep({delays}[rank]); print('error: bad file.', file=sys.stderr); sys.exit(2)") == 2
    errors = capfd.readouterr().err
    assert errors.count("error:") == errors.count("error: bad file.") == 1


def test_a_full_log_disk_does_not_stop_the_job(launch, capfd):
    Path("log").mkdir()
    Path("log/job.log.0").symlink_to("/dev/full")
    assert launch("print('result')") == 0 and capfd.readouterr().out == "result\n"


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_reaches_each_worker_once_and_all_may_save(script, processes, sent):
    launcher = processes.launch("--nproc_per_node", 2, script(SAVES_ON_SIGNAL))
    processes.workers(2)
    launcher.send_signal(sent)
    time.sleep(0.05)
    os.killpg(launcher.pid, sent)  # as a terminal or `timeout` does
    errors = launcher.communicate(timeout=15)[1]
    assert launcher.returncode == 128 + sent and "error" not in errors
    assert [Path(f"saved.{rank}").read_text() for rank in (0, 1)] == [f"[{sent.value}]"] * 2


def test_the_time_to_save_has_an_end(script, caplog):
    body = "signal.signal(signal.SIGTERM, signal.SIG_IGN); os.kill(os.getppid(), signal.SIGTERM); time.sleep(60)"
    assert main(["launch", "--grace_seconds", "0.2", script(body)]) == 137
    assert "--grace_seconds 0.2" in caplog.text


def test_workers_pause_with_the_launcher_and_die_with_it(script, processes):
    launcher = processes.launch("--nproc_per_node", 2, script(SAVES_ON_SIGNAL))
    pids = [launcher.pid, *processes.workers(2)]
    launcher.send_signal(signal.SIGTSTP)
    processes.until(lambda: processes.states(pids) == ["T"] * 3, seconds=5)
    launcher.send_signal(signal.SIGCONT)
    processes.until(lambda: "T" not in processes.states(pids), seconds=5)
    launcher.kill()
    processes.assert_gone(pids)


def test_a_worker_does_not_start_if_the_launcher_died_during_the_fork(monkeypatch):
    monkeypatch.setattr(os, "getppid", lambda: -1)
    subprocess.run(["touch", "started"], preexec_fn=worker._die_with_this_process())
    assert not Path("started").exists()
