"""What `GET /metrics` tells Prometheus."""

import threading
from collections.abc import Sequence
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ernie.tasks import Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.whole_text import WholeTextTask

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
MAX_LABELS = 500  # each is a time series; once so many have been given, the others share one
OTHER_LABELS = ""  # no label has this name


def labels_of(task: Any) -> list[str]:
    """A task's labels, or its fields."""
    return [field.name for field in task.schema] if isinstance(task, Fields) else list(getattr(task, "labels", ()))


class Metrics:
    def __init__(self, task: Any = None) -> None:
        self.registry = own = CollectorRegistry()  # a process may build several applications
        ProcessCollector(registry=own)
        self.requests = Counter(
            "ernie_requests", "POST requests, by status; 499: the client left.", ["status"], registry=own
        )
        self.seconds = Histogram("ernie_request_seconds", "From arrival to answer.", buckets=SECONDS, registry=own)
        self.held = Gauge("ernie_requests_held", "Requests that are arriving, waiting or running.", registry=own)
        self.documents = Counter("ernie_documents", "Documents answered.", registry=own)
        self._segments = Histogram("ernie_batch_segments", "Segments in a batch.", buckets=SIZES, registry=own)
        self._merged = Histogram("ernie_batch_requests", "Requests that share a batch.", buckets=SIZES, registry=own)
        self._labels = Counter("ernie_labels", "Answers that give a label, or a field.", ["label"], registry=own)
        self._accepted = Counter("ernie_acceptance", "Labels and values given.", ["accepted"], registry=own)
        self._in_scope = Counter("ernie_scope", "Documents whose scope was judged.", ["in_scope"], registry=own)
        self._task, self._lock = task if isinstance(task, WholeTextTask | Fields) else None, threading.Lock()
        names = labels_of(self._task)
        self._named = set(names if len(names) <= MAX_LABELS else ())
        for name in sorted(self._named):  # from 0, or Prometheus would miss the first increase
            self._labels.labels(name)

    def note_answers(self, answers: Sequence[Prediction]) -> None:
        if self._task is None:
            return
        for answer in answers:
            if isinstance(self._task, Fields):
                labels = [name for name, values in answer["fields"].items() if values]
                marks = [value.get("accepted") for values in answer["fields"].values() for value in values]
            else:
                labels, accepted = self._task.predicted(answer), answer.get("accepted")
                marks = list(accepted.values()) if isinstance(accepted, dict) else [accepted]
            for name in labels:
                self._labels.labels(self._series_of(name)).inc()
            for counter, mark in (*((self._accepted, one) for one in marks), (self._in_scope, answer.get("in_scope"))):
                if mark is not None:
                    counter.labels("true").inc(bool(mark))
                    counter.labels("false").inc(not mark)

    def _series_of(self, label: str) -> str:
        with self._lock:
            if len(self._named) < MAX_LABELS:
                self._named.add(label)
            return label if label in self._named else OTHER_LABELS

    def note_batch(self, segments: int, requests: int) -> None:
        self._segments.observe(segments)
        self._merged.observe(requests)
