"""Progress and warnings go to standard error, above any progress bar."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from reader.progress import new_bar as new_bar
from reader.progress import progress_bar as progress_bar

Item = TypeVar("Item")

PACKAGES = ("ernie", "reader", "tokenization")


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)
        sys.stderr.flush()


def show_progress() -> None:
    """Unless the calling program has set up logging of its own."""
    for name in PACKAGES:
        logger = logging.getLogger(name)
        if not logger.hasHandlers():
            logger.addHandler(_Console())
            logger.setLevel(logging.INFO)
            logger.propagate = False  # parts of Paddle add a root handler when they are imported


def counted(answers: Iterable[Item], total: int | None = None) -> Iterator[Item]:
    with progress_bar("Answered", total, "documents") as advance:
        for answer in answers:
            advance(1)
            yield answer


@contextmanager
def showing_progress() -> Iterator[None]:
    """As `show_progress`, but the loggers are left as they were found."""
    before = [(one, list(one.handlers), one.level, one.propagate) for one in map(logging.getLogger, PACKAGES)]
    show_progress()
    try:
        yield
    finally:
        for logger, handlers, level, propagate in before:
            logger.handlers, logger.propagate = handlers, propagate
            logger.setLevel(level)


@contextmanager
def silenced(package: str) -> Iterator[None]:
    logger = logging.getLogger(package)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
