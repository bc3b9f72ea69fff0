"""Requests share the model batch by batch.

Each request runs the ordinary prediction loop on a thread of its own, with an engine that only queues its batches.
It has one waiting for each worker, so a huge request holds up a small one by a batch at most. Small batches of
different requests run as one.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ernie.inference.predictor import Predictor
from ernie.tasks.base import Output
from reader.batches import SegmentBatch

Result = tuple[dict[str, np.ndarray], Any]  # the head's outputs, and the next memory


class ClientLeft(Exception):
    """Nobody waits for this answer any more."""


@dataclass
class _Waiting:
    model: Predictor
    batch: SegmentBatch
    memory: Any
    result: "Future[Result]" = field(default_factory=Future)

    @property
    def can_merge(self) -> bool:
        """Memory follows its own rows, and a head that reads or labels positions expects its own width."""
        spec = self.model.spec
        return not (spec.config.memory_len or spec.task.per_token or self.batch.extra)


def _give_up(waiting: _Waiting, call: "Future[None]") -> None:
    """The server is stopping at once, and a thread that waited on would keep the process alive."""
    if call.cancelled():
        with suppress(InvalidStateError):
            waiting.result.set_exception(ClientLeft())


class BatchQueue:
    def __init__(self, model_threads: Executor, on_batch: Callable[[int, int], None]) -> None:
        """`on_batch` is told the segments and the requests of each batch that runs."""
        self._model_threads, self._on_batch = model_threads, on_batch
        self._waiting: deque[_Waiting] = deque()
        self._lock = threading.Lock()

    def run(self, model: Predictor, batch: SegmentBatch, memory: Any) -> Result:
        waiting = _Waiting(model, batch, memory)
        with self._lock:
            self._waiting.append(waiting)
        self._model_threads.submit(self._run_next).add_done_callback(partial(_give_up, waiting))
        return waiting.result.result()

    def _take(self) -> list[_Waiting]:
        """The oldest, and those that fit beside it. Nothing if an earlier call took them along."""
        with self._lock:
            if not self._waiting:
                return []
            first = self._waiting.popleft()
            taken, room = [first], first.model.engine.max_tokens - first.batch.mask.sum()
            for other in list(self._waiting) if first.can_merge else ():
                if other.model is first.model and (tokens := other.batch.mask.sum()) <= room:
                    taken.append(other)
                    room -= tokens
            self._waiting = deque(one for one in self._waiting if all(one is not chosen for chosen in taken))
            return taken

    def _run_next(self) -> None:
        if not (taken := self._take()):
            return
        try:
            model = taken[0].model
            batch, rows = merged([one.batch for one in taken], model.spec.reading.cls_last, model.spec.tokenizer.pad_id)
            found, memory = model.engine.run(model.engine.prepare(batch), taken[0].memory)
            outputs = {name: np.asarray(values) for name, values in found.items()}
        except BaseException as error:
            for one in taken:
                with suppress(InvalidStateError):
                    one.result.set_exception(error if isinstance(error, Exception) else ClientLeft())
            raise
        self._on_batch(len(batch.segments), len(taken))
        for one, own in zip(taken, rows, strict=True):
            one.result.set_result(({name: values[own] for name, values in outputs.items()}, memory))


def merged(batches: Sequence[SegmentBatch], cls_last: bool, pad_id: int) -> tuple[SegmentBatch, list[np.ndarray]]:
    """One batch, longest row first, and where the rows of each stand in it."""
    if len(batches) == 1:
        return batches[0], [np.arange(len(batches[0].segments))]
    segments = [segment for batch in batches for segment in batch.segments]
    order = np.argsort([-segment.width for segment in segments], kind="stable")
    width = segments[order[0]].width

    def joined(name: str, padding: int) -> np.ndarray:
        arrays = [getattr(batch, name) for batch in batches]
        places = [[one.shape[1] - cls_last] * (width - one.shape[1]) for one in arrays]
        return np.concatenate(
            [np.insert(one, at, padding, 1) if at else one for one, at in zip(arrays, places, strict=True)]
        )[order]

    arrays = joined("token_ids", pad_id), joined("type_ids", 0), joined("mask", False)
    rows = np.split(np.argsort(order), np.cumsum([len(batch.segments) for batch in batches])[:-1])
    return SegmentBatch([segments[row] for row in order], *arrays, None), rows


class QueuedEngine:
    """One request's way to a model's engine."""

    def __init__(self, queue: BatchQueue, left: threading.Event, model: Predictor) -> None:
        self._queue, self._left, self._model = queue, left, model
        self.workers, self.max_tokens = model.engine.workers, model.engine.max_tokens

    def prepare(self, batch: SegmentBatch) -> SegmentBatch:
        return batch

    def run(self, prepared: SegmentBatch, memory: Any) -> Result:
        if self._left.is_set():
            raise ClientLeft
        return self._queue.run(self._model, prepared, memory)

    def run_all(self, jobs: Sequence[Callable[[], list[Output]]]) -> list[list[Output]]:
        if len(jobs) <= 1:
            return [job() for job in jobs]
        with ThreadPoolExecutor(len(jobs)) as threads:
            return list(threads.map(lambda job: job(), jobs))
