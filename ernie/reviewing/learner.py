"""The learner's process, which `LearnerProcess` starts. It takes requests, and sends advice and the sheet's state."""

import logging
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ernie.inference.blend_folder import load_model
from ernie.reviewing.adviser import Adviser
from ernie.reviewing.learner_process import Request, send_message
from ernie.reviewing.material import Material
from ernie.reviewing.options import ReviewOptions
from ernie.reviewing.processes import Job
from ernie.reviewing.progress import Progress
from ernie.reviewing.proposals import Advice
from ernie.reviewing.sheet import write_sheet
from tokenization.errors import InputError

MIN_READING_SECONDS, REPORT_SECONDS = 2.0, 0.5


def _advise(
    material: Material, options: ReviewOptions, requests: "queue.Queue[Request]", send: Callable[[Any], None]
) -> None:
    """Learns and reads by turns, so that neither a quick reviewer nor a long input keeps it from the other."""
    adviser, request = Adviser(material, options), requests.get()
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
    progress: Progress, adviser: Adviser, request: Request, options: ReviewOptions, send: Callable[[Any], None]
) -> None:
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
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows, Ctrl-C reaches it too
    os.dup2(2, 1)  # Paddle prints from C++
    logging.disable(logging.WARNING)  # every fit would repeat its remarks
    try:
        material, options = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):  # the server was killed meanwhile
        return

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        _advise(material, options, requests, partial(send_message, pipe))
    except InputError as error:
        send_message(pipe, Advice(state="failed", message=str(error)))
    except BrokenPipeError:
        pass
    except Exception:
        traceback.print_exc()
    os._exit(1)  # an ordinary exit would wait for the thread that reads the pipe


if __name__ == "__main__":
    main()
