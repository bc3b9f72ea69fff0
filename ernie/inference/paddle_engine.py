"""Runs segment batches through a model on Paddle's dynamic graph."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import paddle
from paddle import Tensor

from ernie.models.nn.cpu import LEAST_WIDTH
from ernie.models.nn.encoder import Memory
from ernie.models.nn.model import Model
from ernie.models.nn.packing import Packed
from ernie.runtime.threads import CPU_BATCH_TOKENS, side_by_side, worker_count
from ernie.tasks.base import Output
from reader.batches import SegmentBatch

log = logging.getLogger(__name__)

GPU_BATCH_TOKENS = 16384


class PaddleEngine:
    """Valid until the model's weights change."""

    def __init__(self, model: Model, max_tokens: int | None = None, half: str | None = None) -> None:
        """`half` is the type of mixed precision, if there is any."""
        self.model, self._cast = model, None if model.on_cpu else half
        if half and model.on_cpu:
            model.round_products(True)
        self.workers = model.workers or worker_count(model.spec.config.hidden_size, model.on_cpu)
        self.max_tokens = max_tokens or (CPU_BATCH_TOKENS if model.on_cpu else GPU_BATCH_TOKENS)
        self._device = paddle.get_device()
        with paddle.no_grad():
            self._cache = model.encoder.step_cache()

    def use_int8(self, wanted: bool = True, warn: bool = False) -> bool:
        """Whether the encoder now multiplies in int8."""
        model, used = self.model, wanted and self.model.can_quantize
        if warn and wanted and not used:
            log.warning("--int8 has no effect here: it needs an x86 CPU, and a model at least %d wide.", LEAST_WIDTH)
        model.quantize(len(model.encoder.layers) * used)
        return used

    def prepare(self, batch: SegmentBatch) -> Packed:
        return self.model.pack(batch)

    def run(self, prepared: Packed, memory: Memory | None) -> tuple[dict[str, Tensor], Memory | None]:
        with paddle.no_grad(), paddle.amp.auto_cast(dtype=self._cast) if self._cast else nullcontext():
            outputs, memory = self.model(prepared, memory, self._cache)
        halves = (paddle.float16, paddle.bfloat16)
        return {name: one.astype("float32") if one.dtype in halves else one for name, one in outputs.items()}, memory

    def run_all(self, jobs: Sequence[Callable[[], list[Output]]]) -> list[list[Output]]:
        paddle.set_device(self._device)  # another model may have chosen another since
        return side_by_side(jobs)
