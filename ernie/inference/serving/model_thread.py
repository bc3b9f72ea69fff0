"""Runs the model on the thread that loaded it, since Paddle keeps its device and thread count per thread."""

from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any


class ModelThread(Executor):
    """Other threads submit calls. Those that call `work` carry them out, in order, until `close`."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._abandoned = False

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, partial(function, *arguments, **keywords)))
        if self._abandoned:
            future.cancel()
        return future

    def abandon(self) -> None:
        """Cancel the calls that wait, and any later ones."""
        self._abandoned = True
        with suppress(Empty):
            while True:
                if job := self._jobs.get_nowait():
                    job[0].cancel()
        self.close()

    def close(self) -> None:
        self._jobs.put(None)

    def work(self) -> list[Any]:
        """It has the form of an engine's job, so that an engine can run several side by side."""
        for future, call in iter(self._jobs.get, None):
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except Exception as error:
                    future.set_exception(error)
        self.close()  # for the next worker
        return []
