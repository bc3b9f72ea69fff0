"""The time limit, less what earlier commands have used of it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

MARGIN = 0.02  # of the limit, for writing the results


class Budget:
    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._began = time.monotonic()

    @property
    def spent(self) -> float:
        return time.monotonic() - self._began

    @property
    def left(self) -> float:
        return (1 - MARGIN) * self.limit - self.spent

    def charge(self, seconds: float) -> None:
        self._began -= seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.charge(began - time.monotonic())
