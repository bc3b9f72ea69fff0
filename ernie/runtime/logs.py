"""Progress and warnings go to standard error, above any progress bar."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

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


@contextmanager
def silenced(package: str) -> Iterator[None]:
    logger = logging.getLogger(package)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
