"""The time limit, less what has been spent and what the end of the run will need."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ernie.report.split import MISTAKES
from ernie.tasks import Example
from reader.documents.session import current_session

log = logging.getLogger(__name__)

MARGIN = 0.02  # of the limit, for writing the results
NOTABLE_SECONDS = 2.0
MAX_GIVEN_SHARE = 0.25  # of the limit: what one member may set aside for the user's dev and test sets


class Speed(NamedTuple):
    """How fast a member answers."""

    words_per_second: float = 250_000  # a word model's
    max_words: float | None = None  # it reads no more of a document
    opening_seconds: float = 0.0

    def seconds(self, lengths: np.ndarray) -> np.ndarray:
        """[N], for documents of so many words."""
        return np.minimum(np.maximum(lengths, 1), self.max_words or math.inf) / self.words_per_second


class Budget:
    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.reserved = 0.0  # seconds in which the members so far will answer at the end
        self.holdout_lengths = self.given_lengths = np.zeros(0)  # in words, of the documents that they will answer
        self._began = time.monotonic()

    @property
    def spent(self) -> float:
        return time.monotonic() - self._began

    @property
    def left(self) -> float:
        """For learning."""
        return (1 - MARGIN) * self.limit - self.spent - self.reserved

    def scoring_seconds(self, speed: Speed) -> float:
        """What a member of that speed adds to the end of the run, where the report's mistakes are read once more."""
        holdout, given = speed.seconds(self.holdout_lengths), speed.seconds(self.given_lengths)
        holdout_seconds, given_seconds = (
            own.sum() * (1 + MISTAKES / max(len(own), 3 * MISTAKES)) for own in (holdout, given)
        )
        return speed.opening_seconds + holdout_seconds + min(given_seconds, MAX_GIVEN_SHARE * self.limit)

    def charge(self, seconds: float) -> None:
        self._began -= seconds

    @contextmanager
    def reading(self) -> Iterator[None]:
        """The wait for documents' files is start-up, or OCR could use up the whole limit."""
        session = current_session()
        before = session.seconds
        yield
        waited = session.seconds - before
        self.charge(-waited)
        if waited > NOTABLE_SECONDS:
            log.info("Reading the files took %.0f s, which do not count towards --time_limit.", waited)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For start-up and downloads, which do not count."""
        began = time.monotonic()
        try:
            yield
        finally:
            self.charge(began - time.monotonic())


def rough_words(example: Example) -> int:
    """A word of English takes about five bytes, and a Chinese character three."""
    return sum(len(text.encode(errors="replace")) for text in (example.text, example.text_b or "")) // 5
