"""The ranks of a run and what they tell each other. With one rank, every exchange is a no-op."""

import io
import json
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import paddle
from paddle import Tensor, distributed

from ernie.runtime.device import launched_ranks
from ernie.training.signals import Interrupted
from tokenization.errors import InputError


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1
    device: str = "cpu"  # NCCL picks its communicator by a tensor's place, and gloo reads main memory

    @property
    def leads(self) -> bool:
        """Rank 0 alone reads and writes the run's folder, so nodes need no shared disk."""
        return self.rank == 0

    def sum(self, values: Sequence[float]) -> list[float]:
        return self.sum_arrays(np.array(values, np.float64)).tolist()

    def sum_arrays(self, array: np.ndarray) -> np.ndarray:
        if self.size == 1:
            return array
        total = paddle.to_tensor(array)
        self._collective([total], lambda: distributed.all_reduce(total))
        return total.numpy()

    def mean(self, value: float) -> float:
        return self.sum([value])[0] / self.size

    def average_gradients(self, parameters: list[Tensor]) -> None:
        if self.size > 1:
            from paddle.distributed.fleet.utils.hybrid_parallel_util import fused_allreduce_gradients

            gradients = [value.grad for value in parameters]
            self._collective(gradients, lambda: fused_allreduce_gradients(parameters, None))

    def broadcast(self, tensor: Tensor, source: int = 0) -> None:
        if self.size > 1:
            with paddle.no_grad():
                self._collective([tensor], lambda: distributed.broadcast(tensor, source))

    def broadcast_array(self, array: np.ndarray, source: int = 0) -> np.ndarray:
        """The source's array, on every rank. The others give one of the same shape."""
        if self.size == 1:
            return array
        tensor = paddle.to_tensor(array)
        self.broadcast(tensor, source)
        return tensor.numpy()

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, on every rank. It travels as JSON; Paddle's own object collectives unpickle."""
        if self.size == 1:
            return [value]
        data = json.dumps(value).encode()
        sizes = self.sum([len(data) * (rank == self.rank) for rank in range(self.size)])
        padded = data.ljust(int(max(sizes)) // 4 * 4 + 4)
        parts: list[Tensor] = []
        own = paddle.to_tensor(np.frombuffer(padded, np.int32).copy())
        self._collective([own], lambda: distributed.all_gather(parts, own))
        return [json.loads(part.numpy().tobytes()) for part in parts]

    def from_leader(self, action: Callable[[], Any]) -> Any:
        """Rank 0 acts while the others wait; all get its result, or its InputError."""
        if self.size == 1:
            return action()
        outcome: dict[str, Any] = {}
        if self.leads:
            try:
                outcome["result"] = action()
            except InputError as error:
                outcome["error"] = str(error)
        outcome = self.gather(outcome)[0]
        if "error" in outcome:
            raise InputError(outcome["error"])
        return outcome["result"]

    def _collective(self, tensors: Sequence[Tensor], call: Callable[[], object]) -> None:
        """Every exchange passes here. Paddle itself would hang, abort or silently scramble such tensors."""
        for tensor in tensors:
            if tensor.place.is_gpu_place() != (self.device == "gpu"):
                raise ValueError(f"A collective on the {self.device} was given a tensor on {tensor.place}.")
            if not tensor.is_contiguous():
                raise ValueError("A collective was given a tensor that is not contiguous.")
        try:
            call()
        except RuntimeError as error:
            cause = str(error).strip().splitlines()[0]
            raise Interrupted(f"Lost touch with another rank ({cause}). Its log tells why.", exit_status=1) from None


@cache
def join_world(device: str) -> World:
    """Meet the other ranks that a launcher started: over NCCL on GPUs, else over gloo."""
    if launched_ranks() == 1:
        return World()
    from paddle.distributed import fleet

    os.environ["PADDLE_DISTRI_BACKEND"] = "nccl" if device == "gpu" else "gloo"
    # Despite its name, this only skips the groups for model parallelism. We use none, and on gloo they race to
    # connect: now and then a start fails.
    strategy = fleet.DistributedStrategy()
    strategy.heter_ccl_mode = True
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # as with the banner, nothing that a user can act on
        fleet.init(is_collective=True, strategy=strategy, log_level="ERROR")
    return World(distributed.get_rank(), distributed.get_world_size(), device)
