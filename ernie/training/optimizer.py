"""AdamW with layer-wise decay and clipping, its state whole on every rank or sharded among them (ZeRO-1)."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import paddle
from paddle import Tensor

from ernie.models.nn.cpu import is_wide
from ernie.models.nn.layers import stored_parameters
from ernie.models.nn.model import Model
from ernie.models.nn.tuning import depths
from ernie.training.tensor_parallel import joined, shared_out, split_axis
from ernie.training.world import World
from reader.plan import balance

STATE = ("moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc")  # Paddle's names for Adam's four values


def rate_ratios(model: Model, layer_decay: float, head_ratio: float, fresh: list[str]) -> dict[str, float]:
    """Each trained parameter's rate, relative to the schedule's."""
    ratios = {f"encoder.{name}": layer_decay**depth for name, depth in depths(model.encoder).items()}
    for name, _ in model.head.named_parameters(prefix="head"):
        ratios[name] = head_ratio if name in fresh else 1.0
    return ratios


class Optimizer:
    def __init__(
        self,
        model: Model,
        ratios: dict[str, float],
        *,
        weight_decay: float,
        epsilon: float,
        max_grad_norm: float,
        world: World,
        sharded: bool = False,
    ) -> None:
        self.parameters = {name: value for name, value in stored_parameters(model).items() if name in ratios}
        self._parameter_list = list(self.parameters.values())  # where Paddle's GradScaler finds gradients
        self._max_grad_norm, self._world = max_grad_norm, world
        self._owners: dict[str, int] = {}  # empty when every rank updates everything
        if sharded:
            names = list(self.parameters)
            shards = balance([math.prod(value.shape) for value in self._parameter_list], world.size)
            self._owners = {names[index]: rank for rank, shard in enumerate(shards) for index in shard}

        # One AdamW for each rate: its own `lr_ratio` fails or is ignored on a CPU. Weight decay is the same
        # at every depth, and spares the vectors, which are the biases and norms.
        groups: dict[tuple[float, bool], list[str]] = defaultdict(list)
        for name, value in self.parameters.items():
            if self._owners.get(name, world.rank) == world.rank:
                groups[ratios[name], value.ndim > 1].append(name)
        adamw, self._fused = paddle.optimizer.AdamW, is_wide(model.encoder.words.weight)
        if self._fused:
            from ernie.training.cpu_adamw import CpuAdamW as adamw  # it imports Numba
        self._groups = [
            (ratio, names, adamw(
                epsilon=epsilon,
                parameters=[self.parameters[name] for name in names],
                weight_decay=weight_decay / ratio if decays else 0.0,
            ))
            for (ratio, decays), names in groups.items()
        ]  # fmt: skip
        held = sum(math.prod(self.parameters[name].shape) for names in groups.values() for name in names)
        self.megabytes = round(held * 8 / 2**20)  # two float32 moments for each value
        self.rate = 0.0
        self.grad_norm = 0.0

    def exchange_gradients(self) -> None:
        """Average over the ranks. A parameter that took no part gets zeros, so that all ranks send the same."""
        for value in self._parameter_list:
            if value.grad is None:
                (value * 0).sum().backward()
        self._world.data.average_gradients(self._parameter_list)
        if self._world.split:  # equal but for a GPU's rounding, which would let the ranks' copies drift apart
            self._world.tensor.average_gradients(
                [one for name, one in self.parameters.items() if split_axis(name) is None]
            )

    @paddle.no_grad()
    def step(self) -> None:
        """Update at `rate`, unless the gradient is not finite; `grad_norm` tells."""
        gradients = [value.grad for value in self._parameter_list]
        self.grad_norm = math.sqrt(self._squared_norm(gradients))
        if not math.isfinite(self.grad_norm):
            return
        clip = self._max_grad_norm / self.grad_norm if 0 < self._max_grad_norm < self.grad_norm else 1.0
        for gradient in gradients if clip < 1 and not self._fused else ():
            gradient.scale_(clip)
        for ratio, _, adam in self._groups:
            adam.set_lr(float(self.rate * ratio))
            adam.step(*[clip] * self._fused)
        for name, owner in self._owners.items():
            self._world.broadcast(self.parameters[name], owner)

    def _squared_norm(self, gradients: list[Tensor]) -> float:
        """Of the whole model. Where layers are split, the first of their ranks counts what all of them hold."""
        ranks = self._world.tensor
        own = [
            one
            for name, one in zip(self.parameters, gradients, strict=True)
            if ranks.leads or split_axis(name) is not None
        ]
        rows = [gradient.reshape([1, -1]) for gradient in own]
        squares = paddle.add_n([paddle.matmul(row, row, transpose_y=True) for row in rows]).item() if rows else 0.0
        return ranks.sum([squares])[0]

    def clear_gradients(self) -> None:
        for value in self._parameter_list:
            value.clear_gradient(False)

    def state(self) -> dict[str, np.ndarray]:
        """All of the state under our parameter names, on rank 0. Every rank must call it.

        It travels as arrays: AdamW keeps its `beta_pow` tensors on the CPU even in a GPU run.
        """
        held = self._held_state()
        whole = {}
        for name, key, blank in self._blank_state():
            array = held[key].numpy() if key in held else blank
            if name in self._owners:
                array = self._world.broadcast_array(array, self._owners[name])
            if key.endswith(STATE[:2]):
                array = joined(name, array, self._world.tensor)
            if self._world.leads:
                whole[key] = array
        return whole

    def restore(self, whole: dict[str, np.ndarray]) -> None:
        """Take what `state` gave, which only rank 0 has. Every rank must call it."""
        mine = {name for _, names, _ in self._groups for name in names}
        held = {}
        for name, key, blank in self._blank_state():
            array = shared_out(
                name if key.endswith(STATE[:2]) else key,
                whole[key] if self._world.leads else None,
                list(blank.shape),
                self._world,
            )
            if name in mine:
                held[key] = paddle.to_tensor(array)
        for _, names, adam in self._groups:
            adam.set_state_dict(
                {self._paddle_key(name, part): held[f"{name}.{part}"] for name in names for part in STATE}
            )

    def _held_state(self) -> dict[str, Tensor]:
        held: dict[str, Tensor] = {}
        for _, names, adam in self._groups:
            state = adam.state_dict() or adam._accumulators_holder  # a restored state waits there for a step
            held |= {f"{name}.{part}": state[self._paddle_key(name, part)] for name in names for part in STATE if state}
        return held

    def _blank_state(self) -> Iterator[tuple[str, str, np.ndarray]]:
        """Adam's state before its first step, one tensor at a time."""
        for name, value in self.parameters.items():
            for part, start in zip(STATE, (0.0, 0.0, 0.9, 0.999), strict=True):
                yield name, f"{name}.{part}", np.full([1] if start else value.shape, start, np.float32)

    def _paddle_key(self, name: str, part: str) -> str:
        return f"{self.parameters[name].name}_{part}_0"
