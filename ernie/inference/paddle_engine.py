"""Runs segment batches through a network on Paddle's dynamic graph."""

from collections.abc import Callable, Sequence

import numpy as np
import paddle

from ernie.encoders.base import Memory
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

    def run(self, batch: SegmentBatch, memory: Memory | None) -> tuple[dict[str, np.ndarray], Memory | None]:
        with paddle.no_grad():
            outputs, memory = self.network(batch, memory, self._tables)
        return {name: values.numpy() for name, values in outputs.items()}, memory

    def run_all(self, jobs: Sequence[Callable[[], list[Scored]]]) -> list[list[Scored]]:
        paddle.set_device(self._device)  # another model may have chosen another since
        return side_by_side(jobs)
