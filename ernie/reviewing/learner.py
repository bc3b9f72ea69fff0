"""The learner's process, and the server's end of it. A thread would make the page wait for Python's lock.

Only these two processes of ours exchange pickles, through a pipe. The learner ends when the pipe closes.
"""

import logging
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

from ernie.reviewing.desk import Desk
from ernie.reviewing.jobs import Job, start_python
from ernie.reviewing.material import Material, Value
from ernie.reviewing.options import ReviewOptions
from ernie.reviewing.progress import Progress
from ernie.reviewing.proposals import Advice
from tokenization.errors import InputError

log = logging.getLogger(__name__)

MIN_READING_SECONDS, REPORT_SECONDS = 2.0, 0.5


class Request(NamedTuple):
    decided: dict[int, Value]
    skipped: frozenset[int]
    in_hand: list[int]
    sheet: Path | None = None  # a file to write
    sheet_model: Path | None = None  # which answers for it, in place of the proposer


class LearnerProcess:
    def __init__(self, desk: Desk, options: ReviewOptions) -> None:
        self._desk, self._options, self.sheet_job = desk, options, Job()
        self._sheet: tuple[Path, Path | None] | None = None
        self._changed, self._closing = threading.Event(), False
        self._process = start_python([__name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        desk.on_change = self._changed.set
        self._changed.set()
        for work in (self._send, self._receive):
            threading.Thread(target=work, name="learner", daemon=True).start()

    def make_sheet(self, path: Path, model: Path | None) -> None:
        if self._desk.advice.state == "failed":
            raise InputError("The learner has stopped. Start `ernie review` again; the decisions are saved.")
        if self.sheet_job.state != "running":
            self.sheet_job, self._sheet = Job("running"), (path, model)
            self._changed.set()

    def close(self) -> None:
        self._closing = True
        self._process.kill()
        self._process.wait()

    def _send(self) -> None:
        """Only the latest state, however many decisions came while the pipe was busy."""
        with suppress(OSError):  # `_receive` reports that the process has gone
            _write(self._process.stdin, (self._desk.material, self._options))
            while self._changed.wait():
                self._changed.clear()
                progress, (sheet, self._sheet) = self._desk.progress, (self._sheet, None)
                _write(
                    self._process.stdin, Request(progress.decided, progress.skipped, self._desk.in_hand, *sheet or ())
                )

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


def _write(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pickle.dump(message, pipe)
    pipe.flush()


def _advise(
    material: Material, options: ReviewOptions, requests: "queue.Queue[Request]", send: Callable[[Any], None]
) -> None:
    """Learns and reads by turns, so that neither a quick reviewer nor a long input keeps it from the other."""
    from ernie.reviewing.adviser import Adviser  # SciPy's solvers are slow to import, and the server does not need them

    adviser, request, has_work = Adviser(material, options), requests.get(), True
    while True:
        began, progress = time.monotonic(), Progress(material, request.decided, request.skipped)
        adviser.learn(progress, request.in_hand)
        send(adviser.advice(progress))
        if request.sheet:
            _make_sheet(progress, adviser, request, options, send)
        until, has_work = time.monotonic() + max(time.monotonic() - began, MIN_READING_SECONDS), False
        while time.monotonic() < until and adviser.read_on(progress):
            has_work = True
        request = request._replace(sheet=None) if has_work else requests.get()
        while not (request.sheet or requests.empty()):
            request = requests.get()


def _make_sheet(
    progress: Progress, adviser: Any, request: Request, options: ReviewOptions, send: Callable[[Any], None]
) -> None:
    from ernie.inference.blend_folder import load_model
    from ernie.reviewing.sheet import write_sheet

    reported = 0.0

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() > reported + REPORT_SECONDS:
            reported = time.monotonic()
            send(Job("running", share))

    try:
        model = load_model(options.for_loading(request.sheet_model)) if request.sheet_model else adviser.proposer
        write_sheet(progress, model.stream, Path(str(request.sheet)), report)
        send(Job("done", 1.0, str(request.sheet)))
    except InputError as error:
        send(Job("failed", message=str(error)))


def main() -> None:
    pipe, requests = os.fdopen(os.dup(1), "wb"), queue.Queue[Request]()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server
    os.dup2(2, 1)  # Paddle prints from C++
    logging.disable(logging.WARNING)  # every fit would repeat its remarks
    material, options = pickle.load(sys.stdin.buffer)

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        _advise(material, options, requests, lambda message: _write(pipe, message))
    except InputError as error:
        _write(pipe, Advice(state="failed", message=str(error)))
    except BrokenPipeError:
        pass
    except Exception:
        traceback.print_exc()
    os._exit(1)  # an ordinary exit would wait for the thread that reads the pipe


if __name__ == "__main__":
    main()
