"""The warning that --max_segments has left tokens out: one for a whole input, however it is shared among ranks."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from reader.segments import Segmenter

log = logging.getLogger(__name__)


@dataclass
class Unread:
    """Of `total` tokens, the `segmenter` has left out `tokens`."""

    segmenter: Segmenter | None = None
    tokens: int = 0
    total: int = 0

    def report(self) -> None:
        """Warn, unless the counts are being gathered for a later warning."""
        if gathering := _gathering.get():
            gathering.segmenter = self.segmenter
            gathering.tokens += self.tokens
            gathering.total += self.total
        elif self.segmenter and self.tokens:
            log.warning("%s", self.segmenter.describe_unread(self.tokens, self.total))


_gathering: ContextVar[Unread | None] = ContextVar("gathering", default=None)


@contextmanager
def gathered_in(counts: Unread) -> Iterator[None]:
    token = _gathering.set(counts)
    try:
        yield
    finally:
        _gathering.reset(token)
