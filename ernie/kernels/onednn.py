"""Matrix products from the oneDNN that Paddle's x86 wheels bring. Unlike their MKL, it has bfloat16 and int8."""

import ctypes
import importlib.util
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

LIBRARIES = ("libdnnl.so.3", "mkldnn.dll")
INTEGER_GEMM = "dnnl_gemm_u8s8s32"

_SIZES, _NUMBER, _MATRIX = [ctypes.c_int64] * 3, [ctypes.c_float], [ctypes.c_void_p, ctypes.c_int64]
_FLOAT_ARGUMENTS: list[Any] = [ctypes.c_char] * 2 + _SIZES + _NUMBER + 2 * _MATRIX + _NUMBER + _MATRIX
_INTEGER_ARGUMENTS: list[Any] = [ctypes.c_char] * 3 + _SIZES + _NUMBER + 2 * [*_MATRIX, ctypes.c_int8] + _NUMBER
_INTEGER_ARGUMENTS += [*_MATRIX, ctypes.c_void_p]
_NO_OFFSET = np.zeros(1, np.int32)


@cache
def _function(name: str) -> Any:
    paddle = importlib.util.find_spec("paddle")
    paths = [Path(paddle.origin).with_name("libs") / one for one in LIBRARIES] if paddle and paddle.origin else []
    function = next((getattr(ctypes.CDLL(str(path)), name, None) for path in paths if path.is_file()), None)
    if function:
        function.argtypes = _INTEGER_ARGUMENTS if name == INTEGER_GEMM else _FLOAT_ARGUMENTS
    return function


@cache
def sgemm_address() -> int:
    """0 where Paddle has no oneDNN."""
    function = _function("dnnl_sgemm")
    return (ctypes.cast(function, ctypes.c_void_p).value or 0) if function else 0


@cache
def has_bfloat16() -> bool:
    """Only where the processor has the instructions: emulating them is slower than float32."""
    cpuinfo = Path("/proc/cpuinfo")
    native = cpuinfo.exists() and "avx512_bf16" in cpuinfo.read_text()
    return bool(
        native and "AVX2" not in os.environ.get("ONEDNN_MAX_CPU_ISA", "") and _function("dnnl_gemm_bf16bf16f32")
    )


def has_int8() -> bool:
    return bool(_function(INTEGER_GEMM))


def product(a: np.ndarray, turn_a: bool, b: np.ndarray, turn_b: bool, out: np.ndarray, keep: float = 0.0) -> None:
    """out = a @ b + keep * out. The factors are float32, or bfloat16 as uint16."""
    gemm = _function("dnnl_sgemm" if a.dtype == np.float32 else "dnnl_gemm_bf16bf16f32")
    turns, sizes = (b"T" if one else b"N" for one in (turn_a, turn_b)), (*out.shape, a.shape[not turn_a])
    factors = 1.0, a.ctypes.data, a.shape[1], b.ctypes.data, b.shape[1]
    _check(gemm(*turns, *sizes, *factors, keep, out.ctypes.data, out.shape[1]))


def integer_product(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out [M, N] int32 = a [M, K] uint8 @ b.T, of b [N, K] int8."""
    factors = 1.0, a.ctypes.data, a.shape[1], 0, b.ctypes.data, b.shape[1], 0
    result = 0.0, out.ctypes.data, out.shape[1], _NO_OFFSET.ctypes.data
    _check(_function(INTEGER_GEMM)(b"N", b"T", b"F", *out.shape, a.shape[1], *factors, *result))


def _check(status: int) -> None:
    if status:
        raise (MemoryError if status == 1 else RuntimeError)(f"oneDNN's matrix product failed with status {status}.")
