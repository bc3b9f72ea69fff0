"""Waits for the workers, passes signals on, and stops them all when one fails."""

import logging
import math
import os
import signal
import time
from queue import Empty, SimpleQueue
from typing import Any

from ernie.launch.worker import Worker

log = logging.getLogger(__name__)

USER_ERROR = 2
KILL_SECONDS = 5.0  # from SIGTERM to SIGKILL after a failure: a rank stuck in a collective runs no handler
SAME_ERROR_SECONDS = 2.0  # the others are probably about to report the same mistake
REPEAT_SECONDS = 1.0  # `timeout` and some schedulers signal both the launcher and its process group


class Supervisor:
    """Within `with`, signals are queued for `wait`. No worker survives the block."""

    def __init__(self, grace_seconds: float) -> None:
        self.workers: list[Worker] = []
        self.failed: Worker | None = None
        self._grace_seconds = grace_seconds
        self._events: SimpleQueue[Worker | int] = SimpleQueue()  # exits and signals; safe to fill from a handler
        self._handlers: dict[int, Any] = {}
        self._passed_on_at: dict[int, float] = {}
        self._user_signals: set[int] = set()  # passed on with no deadline: a program may well go on after one
        self._terminate_at = self._kill_at = math.inf

    def __enter__(self) -> "Supervisor":
        numbers = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGTSTP, signal.SIGUSR1, signal.SIGUSR2]
        for number in numbers:
            if number in (signal.SIGINT, signal.SIGTERM) or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                self._handlers[number] = signal.signal(number, lambda received, _: self._events.put(received))
        return self

    def __exit__(self, *exception: object) -> None:
        for worker in self.workers:
            worker.send_with_children(signal.SIGKILL)
            worker.process.wait()
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        for worker in self.workers:
            worker.output.close()

    def wait(self) -> int:
        """The job's exit status, once every worker has ended."""
        for worker in self.workers:
            worker.watch(self._events.put)
        ended: list[Worker] = []
        while len(ended) < len(self.workers):
            try:
                event = self._events.get(timeout=0.1)
            except Empty:
                pass
            else:
                if isinstance(event, Worker):
                    ended.append(event)
                    self._on_exit(event)
                else:
                    self._on_signal(event)
            self._enforce_deadlines()
        return self.failed.status if self.failed else next((worker.status for worker in ended if worker.status), 0)

    def _on_exit(self, worker: Worker) -> None:
        stopped_as_asked = worker.status - 128 in {*self._passed_on_at, *self._user_signals}
        if worker.status == 0 or stopped_as_asked or self.failed:
            return
        self.failed = worker
        terminate_at = time.monotonic() + (SAME_ERROR_SECONDS if worker.status == USER_ERROR else 0)
        if not self._passed_on_at:
            self._terminate_at = terminate_at
        self._kill_at = min(self._kill_at, terminate_at + KILL_SECONDS)

    def _on_signal(self, number: int) -> None:
        if number == signal.SIGTSTP:
            self._suspend()
        elif number in (signal.SIGUSR1, signal.SIGUSR2):
            self._user_signals.add(number)
            for worker in self.workers:
                worker.send(number)
        else:
            self._ask_to_stop(signal.SIGTERM if number == signal.SIGHUP else number)

    def _ask_to_stop(self, number: int) -> None:
        now = time.monotonic()
        if now < self._passed_on_at.get(number, -math.inf) + REPEAT_SECONDS:
            return
        self._passed_on_at[number] = now
        self._kill_at = min(self._kill_at, now + self._grace_seconds)
        for worker in self.workers:
            worker.send(number)

    def _suspend(self) -> None:
        """Ctrl-Z, which the terminal sends to the launcher alone."""
        for worker in self.workers:
            worker.send_with_children(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        for worker in self.workers:
            worker.send_with_children(signal.SIGCONT)

    def _enforce_deadlines(self) -> None:
        if time.monotonic() >= self._terminate_at:
            self._terminate_at = math.inf
            for worker in self.workers:
                worker.send(signal.SIGTERM)
        if time.monotonic() >= self._kill_at:
            self._kill_at = math.inf
            for worker in self.workers:
                worker.send_with_children(signal.SIGKILL)
            if not self.failed:
                log.warning("Killed the workers that had not stopped after --grace_seconds %g.", self._grace_seconds)
