"""Progress bars, for reading files and for all that comes after."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

log = logging.getLogger("ernie.runtime.logs")  # the logger that shows these lines and the bars is `ernie`

LINE_SECONDS = 30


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


def new_bar(wanted: bool, **settings: Any) -> tqdm:
    """A widget in a notebook, text on a terminal, and nothing elsewhere."""
    from tqdm.auto import tqdm as fitting_bar  # it looks for a notebook as it is imported

    return fitting_bar(disable=not (wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)), **settings)
