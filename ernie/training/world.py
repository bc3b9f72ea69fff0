"""The ranks of a run and what they tell each other. With one rank, every exchange is a no-op."""

import io
import json
import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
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
    group: Any = None  # Paddle's, if these are only some of the job's ranks
    split: "tuple[World, World] | None" = None  # under --tensor_parallel_size: `data` and `tensor`

    @property
    def data(self) -> "World":
        """This rank and those that hold the same part of the model, but read other documents."""
        return self.split[0] if self.split else self

    @property
    def tensor(self) -> "World":
        """This rank and those that hold the other parts of its layers."""
        return self.split[1] if self.split else World(device=self.device)

    @property
    def leads(self) -> bool:
        """Rank 0 alone reads and writes the run's folder, so nodes need no shared disk."""
        return self.rank == 0

    def sum(self, values: Sequence[float]) -> list[float]:
        return self.sum_arrays(np.array(values, np.float64)).tolist()

    def sum_arrays(self, array: np.ndarray) -> np.ndarray:
        if self.size == 1:
            return array
        self.sum_in_place(total := paddle.to_tensor(array))
        return total.numpy()

    def sum_in_place(self, tensor: Tensor) -> None:
        self._collective([tensor], lambda: distributed.all_reduce(tensor, group=self.group))

    def concatenate(self, array: np.ndarray, axis: int) -> np.ndarray:
        """Every rank's array, in their order."""
        parts: list[Tensor] = []
        own = paddle.to_tensor(np.ascontiguousarray(array))
        self._collective([own], lambda: distributed.all_gather(parts, own, group=self.group))
        return np.concatenate([part.numpy() for part in parts], axis)

    def mean(self, value: float) -> float:
        return self.sum([value])[0] / self.size

    def average_gradients(self, parameters: list[Tensor]) -> None:
        if self.size > 1:
            from paddle.distributed.fleet.utils.hybrid_parallel_util import fused_allreduce_gradients_with_group

            gradients = [value.grad for value in parameters]
            self._collective(gradients, lambda: fused_allreduce_gradients_with_group(parameters, self.group))

    def broadcast(self, tensor: Tensor, source: int = 0) -> None:
        if self.size > 1:
            source = self.group.ranks[source] if self.group else source
            with paddle.no_grad():
                self._collective([tensor], lambda: distributed.broadcast(tensor, source, self.group))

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
        return [json.loads(row.tobytes()) for row in self.concatenate(np.frombuffer(padded, np.int32)[None].copy(), 0)]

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


@cache
def _groups(world: World, size: int) -> tuple[World, World]:
    grid, found = np.arange(world.size).reshape(-1, size), []
    for lines in (grid.T.tolist(), grid.tolist()):
        for ranks in lines:
            group = None
            if 1 < len(ranks) < world.size:  # every rank makes every group; on gloo, one at a time or they race
                group = distributed.new_group(ranks)
                world.sum([0])
            if world.rank in ranks:
                found.append(World(ranks.index(world.rank), len(ranks), world.device, group))
    return found[0], found[1]


def with_tensor_parallelism(world: World, size: int) -> World:
    """Neighbouring ranks share a model, since they exchange at every layer and are likeliest to share a node."""
    if world.size % size:
        raise InputError(
            f"--tensor_parallel_size {size}: the job has {world.size} rank(s). Launch a multiple of {size}."
        )
    return replace(world, split=_groups(world, size)) if size > 1 else world
