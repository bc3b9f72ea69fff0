"""AdamW as one pass over each tensor, on every core. It has the methods and the state of Paddle's."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import paddle
from paddle import Tensor

from ernie.kernels import elementwise
from ernie.models.nn.cpu import view
from ernie.runtime import cpu_threads
from ernie.runtime.threads import MAX_WORKERS, side_by_side

BLOCK = 1024  # shares are whole blocks, so that which values the vector loop takes does not depend on the cores
BETAS = np.float32(0.9), np.float32(0.999)


class CpuAdamW:
    def __init__(self, epsilon: float, parameters: Sequence[Tensor], weight_decay: float) -> None:
        self._epsilon, self._parameters, self._weight_decay, self._rate = epsilon, parameters, weight_decay, 0.0
        self._state: dict[str, Tensor] = {}
        for value in parameters:
            for number, beta in enumerate(BETAS, 1):
                self._state[f"{value.name}_moment{number}_0"] = paddle.zeros_like(value)
                self._state[f"{value.name}_beta{number}_pow_acc_0"] = paddle.to_tensor(np.array([beta]))

    def set_lr(self, rate: float) -> None:
        self._rate = rate

    def state_dict(self) -> dict[str, Tensor]:
        return self._state

    def set_state_dict(self, state: dict[str, Tensor]) -> None:
        self._state = state

    def step(self, clip: float = 1.0) -> None:
        """`clip` scales the gradients."""
        updates, workers = [], min(cpu_threads(), MAX_WORKERS)
        for value in self._parameters:
            first, second, *powers = (
                view(self._state[f"{value.name}_{part}_0"], True)
                for part in ("moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc")
            )
            root = math.sqrt(1 - powers[1][0])
            rates = clip, 1 - self._rate * self._weight_decay, self._rate * root / float(1 - powers[0][0])
            updates.append((view(value.grad, True), (*rates, self._epsilon * root), (view(value, True), first, second)))
            for power, beta in zip(powers, BETAS, strict=True):
                power *= beta

        def update(worker: int) -> None:
            for grad, rates, arrays in updates:
                share = -(-len(grad) // (workers * BLOCK)) * BLOCK
                own = slice(worker * share, (worker + 1) * share)
                elementwise.adamw(grad[own], *rates, *(array[own] for array in arrays))

        side_by_side([partial(update, worker) for worker in range(workers)])
