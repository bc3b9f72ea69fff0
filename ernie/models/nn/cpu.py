"""Whether a tensor is on a CPU, and whether the kernels of `fused.py` take it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType, SimpleNamespace

import numpy as np
import paddle
from paddle import Tensor

LEAST_WIDTH = 128  # a narrower model spends its time in Python, and would not repay loading the kernels
_steps: list[None] = []  # one for each training step in progress


def on_cpu(x: Tensor) -> bool:
    """False on a GPU, and while a graph is traced for export."""
    return paddle.in_dynamic_mode() and x.place.is_cpu_place()


def is_wide(x: Tensor) -> bool:  # [T, H]
    return on_cpu(x) and x.ndim == 2 and x.shape[1] >= LEAST_WIDTH and x.shape[0] > 0 and x.dtype == paddle.float32


def fusable(x: Tensor, weight: Tensor | None = None) -> bool:
    """Paddle's own operations refuse a `weight` [H, ...] that does not fit, where a kernel would read past it."""
    fits = weight is None or (weight.shape[0] == x.shape[-1] and weight.dtype == x.dtype and on_cpu(weight))
    return is_wide(x) and fits and (bool(_steps) or not paddle.is_grad_enabled())


@contextmanager
def training_step() -> Iterator[None]:
    """Only within it do the kernels record gradients, on any thread. They bear one plain backward pass, while a
    user's own loop may want `paddle.grad` or a second one."""
    _steps.append(None)
    try:
        yield
    finally:
        _steps.pop()


@cache
def fused() -> ModuleType:
    from ernie.models.nn import fused  # Numba is slow to import

    return fused


def view(x: Tensor, flat: bool = False) -> np.ndarray:
    """The memory of a float32 tensor, not a copy."""
    if x.dtype != paddle.float32 or not x.place.is_cpu_place():
        raise TypeError(f"The CPU's kernels take float32 in main memory, not {x.dtype} on {x.place}.")
    x = x.contiguous()
    shape = (math.prod(x.shape),) if flat else tuple(x.shape)
    interface = {"data": (x.data_ptr(), False), "shape": shape, "typestr": "<f4", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=x))
