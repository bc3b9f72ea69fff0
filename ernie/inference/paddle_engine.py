"""Runs segment batches through a model on Paddle's dynamic graph."""

from collections.abc import Callable, Sequence

import paddle
from paddle import Tensor

from ernie.models.nn.encoder import Memory
from ernie.models.nn.model import Model
from ernie.models.nn.packing import Packed
from ernie.runtime.threads import CPU_BATCH_TOKENS, side_by_side, worker_count
from ernie.tasks.base import Output
from reader.batches import SegmentBatch

GPU_BATCH_TOKENS = 16384


class PaddleEngine:
    """Valid until the model's weights change."""

    def __init__(self, model: Model, max_tokens: int | None = None) -> None:
        self.model = model
        self.workers = worker_count(model.spec.config.hidden_size, model.on_cpu)
        self.max_tokens = max_tokens or (CPU_BATCH_TOKENS if model.on_cpu else GPU_BATCH_TOKENS)
        self._device = paddle.get_device()
        with paddle.no_grad():
            self._cache = model.encoder.step_cache()

    def prepare(self, batch: SegmentBatch) -> Packed:
        return self.model.pack(batch)

    def run(self, prepared: Packed, memory: Memory | None) -> tuple[dict[str, Tensor], Memory | None]:
        with paddle.no_grad():
            return self.model(prepared, memory, self._cache)

    def run_all(self, jobs: Sequence[Callable[[], list[Output]]]) -> list[list[Output]]:
        paddle.set_device(self._device)  # another model may have chosen another since
        return side_by_side(jobs)
