"""The server's end of the learner's process. A thread would make the page wait for Python's lock.

Only these two processes of ours exchange pickles, through a pipe. The learner ends when the pipe closes.
"""

import logging
import pickle
import subprocess
import threading
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from ernie.reviewing.desk import Desk
from ernie.reviewing.material import Value
from ernie.reviewing.options import ReviewOptions
from ernie.reviewing.processes import Job, start_python
from tokenization.errors import InputError

log = logging.getLogger(__name__)


class Request(NamedTuple):
    decided: dict[int, Value]
    skipped: frozenset[int]
    in_hand: list[int]
    sheet: Path | None = None  # a file to write
    sheet_model: Path | None = None  # which answers for it, in place of the proposer


class LearnerProcess:
    def __init__(self, desk: Desk, options: ReviewOptions) -> None:
        self._desk, self._options, self.sheet_job = desk, options, Job()
        self._sheets = deque[tuple[Path, Path | None]]()  # asked for, and not yet sent
        self._changed, self._closing = threading.Event(), False
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = start_python(
            ["ernie.reviewing.learner"], **pipes, start_new_session=True
        )  # out of Ctrl-C's reach
        desk.on_change = self._changed.set
        self._changed.set()
        for work in (self._send, self._receive):
            threading.Thread(target=work, name="learner", daemon=True).start()

    def make_sheet(self, path: Path, model: Path | None) -> None:
        if self._desk.advice.state == "failed":
            raise InputError("The learner has stopped. Start `ernie review` again; the decisions are saved.")
        if self.sheet_job.state != "running":
            self.sheet_job = Job("running")
            self._sheets.append((path, model))
            self._changed.set()

    def close(self) -> None:
        self._closing = True
        self._process.kill()
        self._process.wait()

    def _send(self) -> None:
        """Only the latest state, however many decisions came while the pipe was busy."""
        with suppress(OSError):  # `_receive` reports that the process has gone
            send_message(self._process.stdin, (self._desk.material, self._options))
            while self._changed.wait():
                self._changed.clear()
                sheet, progress = self._sheets.pop() if self._sheets else (), self._desk.progress
                request = Request(progress.decided, progress.skipped, self._desk.in_hand, *sheet)
                send_message(self._process.stdin, request)

    def _receive(self) -> None:
        assert self._process.stdout
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                if isinstance(message := pickle.load(self._process.stdout), Job):
                    self.sheet_job = message
                else:
                    self._desk.advice = message
        if not self._closing:
            cause = self._desk.advice.message if self._desk.advice.state == "failed" else "Its process has ended."
            log.warning("The learner has stopped, so there are no new proposals. %s Decisions are still saved.", cause)
            self._desk.advice = replace(self._desk.advice, state="failed", message=cause)
            if self.sheet_job.state == "running":
                self.sheet_job = Job("failed", message=cause)


def send_message(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pickle.dump(message, pipe)
    pipe.flush()
