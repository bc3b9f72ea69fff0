"""What the threads that read documents must share."""

import os
import threading

from reader.machine import available_cores


class Turns:
    """Lets that many threads in at a time. A forked process starts with every turn free."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._semaphore = threading.Semaphore(self.count)

    def __enter__(self) -> None:
        self._semaphore.acquire()

    def __exit__(self, *error: object) -> None:
        self._semaphore.release()


PDFIUM = Turns(1)  # it is not thread-safe, even for different documents
DECODING = Turns(1)  # only one picture is in memory at its full size
CORES = Turns(available_cores())  # for the pages of all documents together
