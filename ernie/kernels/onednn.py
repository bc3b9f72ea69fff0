"""Matrix products from the oneDNN that Paddle's x86 wheels bring. Unlike their MKL, it has bfloat16."""

import ctypes
import importlib.util
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

LIBRARIES = ("libdnnl.so.3", "mkldnn.dll")


@cache
def _function(name: str) -> Any:
    paddle = importlib.util.find_spec("paddle")
    paths = [Path(paddle.origin).with_name("libs") / one for one in LIBRARIES] if paddle and paddle.origin else []
    function = next((getattr(ctypes.CDLL(str(path)), name, None) for path in paths if path.is_file()), None)
    if function:
        number, matrix = [ctypes.c_float], [ctypes.c_void_p, ctypes.c_int64]
        function.argtypes = [ctypes.c_char] * 2 + [ctypes.c_int64] * 3 + number + 2 * matrix + number + matrix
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


def product(a: np.ndarray, turn_a: bool, b: np.ndarray, turn_b: bool, out: np.ndarray, keep: float = 0.0) -> None:
    """out = a @ b + keep * out. The factors are float32, or bfloat16 as uint16."""
    gemm = _function("dnnl_sgemm" if a.dtype == np.float32 else "dnnl_gemm_bf16bf16f32")
    turns, sizes = (b"T" if one else b"N" for one in (turn_a, turn_b)), (*out.shape, a.shape[not turn_a])
    factors = 1.0, a.ctypes.data, a.shape[1], b.ctypes.data, b.shape[1]
    if status := gemm(*turns, *sizes, *factors, keep, out.ctypes.data, out.shape[1]):
        raise (MemoryError if status == 1 else RuntimeError)(f"oneDNN's matrix product failed with status {status}.")
