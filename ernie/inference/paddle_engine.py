"""Runs segment batches through a network on Paddle's dynamic graph."""

from collections.abc import Callable, Sequence

import paddle
from paddle import Tensor

from ernie.encoders.base import Memory
from ernie.encoders.packing import Packed
from ernie.network import Network
from ernie.tasks.base import Scored
from ernie.threads import CPU_BATCH_TOKENS, side_by_side, worker_count
from reader.batches import SegmentBatch

GPU_BATCH_TOKENS = 16384


class PaddleEngine:
    """Valid until the network's weights change."""

    def __init__(self, network: Network, max_tokens: int | None = None) -> None:
        self.network = network
        self.workers = worker_count(network.blueprint.config, network.on_cpu)
        self.max_tokens = max_tokens or (CPU_BATCH_TOKENS if network.on_cpu else GPU_BATCH_TOKENS)
        self._device = paddle.get_device()
        with paddle.no_grad():
            self._tables = network.encoder.tables()

    def prepare(self, batch: SegmentBatch) -> Packed:
        return self.network.pack(batch)

    def run(self, prepared: Packed, memory: Memory | None) -> tuple[dict[str, Tensor], Memory | None]:
        with paddle.no_grad():
            return self.network(prepared, memory, self._tables)

    def run_all(self, jobs: Sequence[Callable[[], list[Scored]]]) -> list[list[Scored]]:
        paddle.set_device(self._device)  # another model may have chosen another since
        return side_by_side(jobs)
