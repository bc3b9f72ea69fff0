"""What a run tells: events.jsonl for programs, and a progress bar or plain lines for people."""

import json
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ernie.runtime import peak_memory_mb
from ernie.runtime.logs import new_bar

log = logging.getLogger(__name__)


class EventLog:
    """events.jsonl: one object a line. Without a path, as on every rank but the first, it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._follower: Callable[[dict[str, Any]], None] | None = None
        if path and path.exists():  # a kill or a full disk may have cut the last line short
            with path.open("rb+") as file:
                file.truncate(file.read().rfind(b"\n") + 1)

    def note(self, event: str, step: int, **values: Any) -> None:
        if self._path:
            finite = {
                name: None if isinstance(value, float) and not math.isfinite(value) else value
                for name, value in values.items()
            }
            entry = {"event": event, "step": step, **finite}
            with self._path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")
            if self._follower:
                self._follower(entry)

    @contextmanager
    def followed_by(self, follower: Callable[[dict[str, Any]], None]) -> Iterator[None]:
        """Meanwhile, pass on each event that is kept."""
        self._follower = follower
        try:
            yield
        finally:
            self._follower = None


class Progress:
    """Loss, tokens per second and time left, averaged since the last report."""

    def __init__(self, event_log: EventLog, done: int, total: int, every: int, shown: bool) -> None:
        self._event_log, self._total, self._every = event_log, total, every
        self._first, self._began = done, time.monotonic()
        self._bar = new_bar(shown, total=total, initial=done, unit="step", dynamic_ncols=True)
        self._reset()

    def expect(self, total: int) -> None:
        """The number of the last step, which a time limit can change."""
        self._total = self._bar.total = total

    def advance(self, step: int, loss: float, documents: int, tokens: int, seconds: float, **values: float) -> None:
        """`step` counts from 1; `loss` is the sum over its documents."""
        self._loss += loss
        self._documents += documents
        self._tokens += tokens
        self._seconds += seconds
        mean, speed = self._loss / self._documents, self._tokens / self._seconds
        summary = f"loss {mean:.4f}, {speed:,.0f} tokens/s"
        self._bar.set_postfix_str(summary, refresh=False)
        self._bar.update()
        if step % self._every and step < self._total:
            return
        pace = {"documents": self._documents, "seconds": round(self._seconds, 4), "tokens_per_second": round(speed)}
        self._event_log.note("train", step, loss=mean, **values, **pace, peak_memory_mb=peak_memory_mb())
        if self._bar.disable:
            left = (time.monotonic() - self._began) / (step - self._first) * (self._total - step)
            log.info(
                "step %d/%d: %s, rate %.3g, %s left",
                step,
                self._total,
                summary,
                values["learning_rate"],
                tqdm.format_interval(left),
            )
        self._reset()

    def close(self) -> None:
        self._bar.close()

    def _reset(self) -> None:
        self._loss = self._seconds = 0.0
        self._documents = self._tokens = 0


def in_words(metrics: dict[str, Any]) -> str:
    scores = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items() if isinstance(value, float))
    for one in metrics.get("levels", ()):
        scores += f", level {one['level']} accuracy {one['accuracy']:.4f}" if one["documents"] else ""
    return f"{scores or 'no labels'} ({metrics['documents']:,} documents)"
