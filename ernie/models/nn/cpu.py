"""Whether a tensor is on a CPU, and whether the kernels of `fused.py` take it."""

import math
from functools import cache
from types import ModuleType, SimpleNamespace

import numpy as np
import paddle
from paddle import Tensor

LEAST_WIDTH = 128  # a narrower model spends its time in Python, and would not repay loading the kernels


def on_cpu(x: Tensor) -> bool:
    """False on a GPU, and while a graph is traced for export."""
    return paddle.in_dynamic_mode() and x.place.is_cpu_place()


def fusable(x: Tensor) -> bool:  # [T, H]
    return on_cpu(x) and x.ndim == 2 and x.shape[1] >= LEAST_WIDTH and x.shape[0] > 0 and x.dtype == paddle.float32


@cache
def fused() -> ModuleType:
    from ernie.models.nn import fused  # Numba is slow to import

    return fused


def view(x: Tensor, flat: bool = False) -> np.ndarray:
    """The memory of a float32 tensor, not a copy."""
    x = x.contiguous()
    shape = (math.prod(x.shape),) if flat else tuple(x.shape)
    interface = {"data": (x.data_ptr(), False), "shape": shape, "typestr": "<f4", "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=x))
