"""What kernels are built from."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic as untyped_intrinsic

log = logging.getLogger(__name__)

F = np.float32
intrinsic: Any = untyped_intrinsic
inlined: Any = njit(inline="always")


def kernel(function: Callable[..., Any]) -> Any:
    """Sums may be reordered, so that they vectorize. NaN and infinity keep their meaning: they tell of divergence."""
    settings: Any = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
    try:
        return njit(cache=True, **settings)(function)
    except RuntimeError:  # no folder can be written
        _warn_of_no_cache()
        return njit(**settings)(function)


@cache
def _warn_of_no_cache() -> None:
    log.warning("The CPU's kernels are compiled at every start. Set NUMBA_CACHE_DIR to a folder that can be written.")


@intrinsic
def float_of_bits(_: Any, bits: Any) -> Any:
    return types.float32(types.int32), lambda _, builder, __, given: builder.bitcast(given[0], ir.FloatType())


@intrinsic
def _call_sgemm(_: Any, address: Any, arguments: Any) -> Any:
    """Through an address that is passed in, since a kernel that holds one cannot be cached."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        values = [builder.extract_value(given[1], index) for index in range(len(arguments))]
        function = ir.FunctionType(ir.IntType(32), [value.type for value in values])
        return builder.call(builder.inttoptr(given[0], function.as_pointer()), values)

    return types.int32(types.int64, arguments), generate


@kernel
def product(sgemm: int, a: Any, turn_a: bool, b: Any, turn_b: bool, out: Any, keep: float) -> None:
    """out = a @ b + keep * out, by oneDNN's `sgemm`. Each may be a block of a larger matrix."""
    turns = np.int32(84 if turn_a else 78), np.int32(84 if turn_b else 78)  # "T" or "N"
    sizes = out.shape[0], out.shape[1], a.shape[0] if turn_a else a.shape[1]
    factors = F(1), a.ctypes.data, a.strides[0] // 4, b.ctypes.data, b.strides[0] // 4
    _call_sgemm(sgemm, turns + sizes + factors + (F(keep), out.ctypes.data, out.strides[0] // 4))


@inlined
def exp(x: Any) -> Any:
    """Of x <= 0, to float32's precision, in operations that vectorize. It stops short of denormal numbers."""
    x = F(-60) if x < F(-60) else x
    power = np.floor(x * F(1.442695) + F(0.5))
    rest = x - power * F(0.6931472)
    series = F(1 / 24) + rest * (F(1 / 120) + rest * F(1 / 720))
    series = F(1) + rest * (F(1) + rest * (F(0.5) + rest * (F(1 / 6) + rest * series)))
    return series * float_of_bits(np.int32((np.int32(power) + np.int32(127)) << np.int32(23)))


@inlined
def _ordered(bits: Any) -> Any:
    """A float's bits order as it does, once a negative one's are flipped. This is its own inverse."""
    return np.int32(bits ^ ((bits >> np.int32(31)) & np.int32(2**31 - 1)))


@kernel
def highest(row: np.ndarray) -> Any:
    """Compared as integers, which vectorize."""
    bits, best = row.view(np.int32), np.int32(-(2**31))
    for at in range(len(bits)):
        best = max(best, _ordered(bits[at]))
    return float_of_bits(_ordered(best))


@kernel
def lowest(row: np.ndarray) -> Any:
    bits, best = row.view(np.int32), np.int32(2**31 - 1)
    for at in range(len(bits)):
        best = min(best, _ordered(bits[at]))
    return float_of_bits(_ordered(best))
