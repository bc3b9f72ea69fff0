"""SIGTERM, SIGUSR1 and Ctrl-C ask for a checkpoint and a stop, rather than ending the process where it stands."""

import signal
import threading
import time
from types import FrameType
from typing import Any

# Slurm sends SIGUSR1 before a time limit when it is asked to. Windows has no such signal.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]
ECHO_SECONDS = 1.0  # a launcher may pass on a signal that this process got as well


class Interrupted(Exception):
    """A run stopped through no fault of its own: on request, or because another rank is gone."""

    def __init__(self, message: str, exit_status: int) -> None:
        super().__init__(message)
        self.exit_status = exit_status


class StopRequest:
    """Within `with`, the first signal is only noted. A second Ctrl-C stops at once."""

    def __init__(self) -> None:
        self.signal_number = 0
        self._noted_at = 0.0
        self._handlers: dict[signal.Signals, Any] = {}

    def __enter__(self) -> "StopRequest":
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._note) for number in STOP_SIGNALS}
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if not self.signal_number:
            self.signal_number, self._noted_at = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() > self._noted_at + ECHO_SECONDS:
            raise KeyboardInterrupt
