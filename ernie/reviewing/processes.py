"""The processes that the server starts, and the state of a job as the page shows it."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from tokenization.errors import InputError

Flags = dict[str, Any]


@dataclass(frozen=True)
class Job:
    state: str = "idle"  # or running, done, failed
    progress: float = 0.0
    message: str = ""


def start_python(arguments: list[str], **settings: Any) -> "subprocess.Popen[Any]":
    """`python -m` with this copy of the package, at a low priority, so that the page gets the processor first."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": path, "PYTHONIOENCODING": "utf-8"}
    process = subprocess.Popen([sys.executable, "-m", *arguments], env=variables, **settings)
    with suppress(psutil.Error):
        psutil.Process(process.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    return process


class CommandJob:
    """One of our commands, whose progress is the share of its time limit that has passed."""

    def __init__(self, command: str, seconds: float) -> None:
        self._command, self.seconds, self._job = command, seconds, Job()
        self._process: subprocess.Popen[str] | None = None
        self._began, self._stopped, self._lock = 0.0, False, threading.Lock()

    @property
    def job(self) -> Job:
        if self._job.state != "running":
            return self._job
        return replace(self._job, progress=min((time.monotonic() - self._began) / self.seconds, 0.97))

    def start(self, prepare: Callable[[], Flags], finish: Callable[[], None] = lambda: None) -> None:
        """`prepare` writes its files and gives its flags. `finish` takes up the result of a success."""
        with self._lock:
            if self._job.state != "running":
                self._job, self._began, self._stopped = Job("running"), time.monotonic(), False
                threading.Thread(target=self._run, args=(prepare, finish), name=self._command, daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._process:
                self._process.kill()

    def _run(self, prepare: Callable[[], Flags], finish: Callable[[], None]) -> None:
        try:
            self._job = self._outcome(prepare(), finish)
        except (InputError, OSError) as error:
            self._job = Job("failed", message=str(error))
        finally:
            self._job = Job("failed", message="See the terminal.") if self._job.state == "running" else self._job

    def _outcome(self, flags: Flags, finish: Callable[[], None]) -> Job:
        words = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        with self._lock:
            if self._stopped:
                return Job()
            pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "replace"}
            process = self._process = start_python(["ernie", self._command, *words], **pipes)
        with process:
            for line in filter(None, map(str.strip, process.stderr or ())):
                self._job = replace(self._job, message=line.removeprefix("error: "))
        if self._stopped:
            return Job()
        if process.returncode:
            cause = self._job.message if process.returncode > 0 else "The system ended it, perhaps for lack of memory."
            return Job("failed", message=cause)
        finish()
        return Job("done", 1.0)
