"""Progress and warnings go to standard error, above any progress bar."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tqdm import tqdm

log = logging.getLogger(__name__)

Item = TypeVar("Item")

LINE_SECONDS = 30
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
def progress_bar(title: str, total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Yields what advances it. Where nothing can be redrawn, as in a log file, it is a line now and then."""
    done, shown_at = 0, time.monotonic()
    wanted = logging.getLogger("ernie").isEnabledFor(logging.INFO)
    with new_bar(wanted, desc=title, total=total, unit=f" {unit}", delay=2, leave=False) as bar:

        def advance(count: int) -> None:
            nonlocal done, shown_at
            bar.update(count)
            done += count
            if bar.disable and time.monotonic() > shown_at + LINE_SECONDS:
                shown_at = time.monotonic()
                log.info("%s: %s%s %s.", title, f"{done:,}", f" of {total:,}" if total else "", unit)

        yield advance


def counted(answers: Iterable[Item], total: int | None = None) -> Iterator[Item]:
    with progress_bar("Answered", total, "documents") as advance:
        for answer in answers:
            advance(1)
            yield answer


def new_bar(wanted: bool, **settings: Any) -> tqdm:
    """A widget in a notebook, text on a terminal, and nothing elsewhere."""
    from tqdm.auto import tqdm as fitting_bar  # it looks for a notebook as it is imported

    return fitting_bar(disable=not (wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)), **settings)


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
