"""One rank's process."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from ernie.launch.output import STDERR, STDOUT, Output

_PR_SET_PDEATHSIG = 1  # Linux's prctl.h


class Worker:
    def __init__(self, rank: int, program: Sequence[str], variables: dict[str, str], output: Output) -> None:
        self.rank, self.output = rank, output
        self.process = subprocess.Popen(
            [sys.executable, "-u", *program],
            env=os.environ | variables,
            stdin=None if output.on_terminal else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # or Ctrl-C would reach it twice: from the terminal and from the launcher
            preexec_fn=_die_with_this_process(),
        )

    @property
    def status(self) -> int:
        """As a shell reports it: 128+N after signal N."""
        code = self.process.returncode
        return 128 - code if code < 0 else code

    def watch(self, on_exit: Callable[["Worker"], None]) -> None:
        """It starts threads, which do not mix with forking, so call it after the last worker has started."""
        assert self.process.stdout and self.process.stderr
        self.output.follow(self.process.stdout, STDOUT)
        self.output.follow(self.process.stderr, STDERR)

        def wait() -> None:
            self.process.wait()
            self._signal_group(signal.SIGKILL)  # whatever it left behind
            on_exit(self)

        threading.Thread(target=wait, daemon=True).start()

    def send(self, number: int) -> None:
        """To the worker alone: it may need its children in order to save."""
        self.process.send_signal(number)

    def send_with_children(self, number: int) -> None:
        if self.process.returncode is None:
            self._signal_group(number)

    def _signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, number)


def _die_with_this_process() -> Callable[[], None] | None:
    if sys.platform != "linux":
        return None
    launcher, prctl = os.getpid(), ctypes.CDLL(None).prctl

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != launcher:  # it died before the request took effect
            os._exit(1)

    return in_child
