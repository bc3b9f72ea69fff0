"""What `GET /metrics` tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
SIZES = (1, 2, 4, 8, 16, 32, 64, 128)


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()  # a process may build several applications
        ProcessCollector(registry=own)
        self.requests = Counter(
            "ernie_requests", "Requests to /predict and /predict/files; 499: the client left.", ["status"], registry=own
        )
        self.seconds = Histogram("ernie_request_seconds", "From arrival to answer.", buckets=SECONDS, registry=own)
        self.held = Gauge("ernie_requests_held", "Requests that are arriving, waiting or running.", registry=own)
        self.documents = Counter("ernie_documents", "Documents answered.", registry=own)
        self._segments = Histogram("ernie_batch_segments", "Segments in a batch.", buckets=SIZES, registry=own)
        self._merged = Histogram("ernie_batch_requests", "Requests that share a batch.", buckets=SIZES, registry=own)

    def note_batch(self, segments: int, requests: int) -> None:
        self._segments.observe(segments)
        self._merged.observe(requests)
