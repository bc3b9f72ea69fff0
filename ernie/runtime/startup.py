"""Importing Paddle, with the processor settings that must come first."""

import ctypes
import importlib.util
import logging
import os
import signal
import sys
import threading
import warnings
from functools import cache
from pathlib import Path

from ernie.runtime.process import cpu_threads
from tokenization.errors import InputError

_M_MXFAST, _M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = 1, -1, -2, -4  # glibc's malloc.h


def mkl_cpu_type(cpuinfo: str) -> str | None:
    """MKL takes a slow path on AMD unless it is told which vector instructions to use."""
    words = set(cpuinfo.split())
    if "AuthenticAMD" not in words:
        return None
    if {"avx512f", "avx512dq", "avx512cd", "avx512bw", "avx512vl"} <= words:
        return "7"
    return "5" if {"avx2", "fma"} <= words else None


@cache
def start_paddle() -> None:
    """Import Paddle with the settings that make it fast on a CPU. The user's own variables for speed win."""
    if importlib.util.find_spec("paddle") is None:
        raise InputError(
            'This needs PaddlePaddle, which is not installed. In the checkout, run pip install ".[cpu]", '
            "or python scripts/install_paddle.py for an NVIDIA GPU."
        )
    if sys.platform == "linux":
        if cpu_type := mkl_cpu_type(Path("/proc/cpuinfo").read_text()):
            os.environ.setdefault("MKL_DEBUG_CPU_TYPE", cpu_type)
        _keep_freed_memory()
    os.environ.setdefault("KMP_BLOCKTIME", "1")  # or idle OpenMP threads spin for 200 ms, in the way of ours
    # Importing scikit-learn or joblib sets this to FALSE, and a forked child would wait forever for OpenMP's threads.
    os.environ["KMP_INIT_AT_FORK"] = "TRUE"
    os.environ.setdefault("GLOG_minloglevel", "1")  # warnings stay: one tells of a card without kernels
    chosen_threads = os.environ.pop("OMP_NUM_THREADS", None)  # Paddle prints a warning about any but 1
    root = logging.getLogger()
    handlers, level, propagate = list(root.handlers), root.level, root.propagate
    on_term = signal.getsignal(signal.SIGTERM)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about ccache and a missing GPU, neither of which matters here
        import paddle
    root.handlers, root.level, root.propagate = handlers, level, propagate  # the import sets up logging for all
    if on_term is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_term)  # and takes this signal in C, unseen by Python
    os.environ.pop("OMP_NUM_THREADS", None)  # or child processes would inherit Paddle's 1
    if chosen_threads is not None:
        os.environ["OMP_NUM_THREADS"] = chosen_threads

    # Strided views are copied element by element before use, up to 60 times slower than a plain transpose.
    paddle.set_flags({"FLAGS_use_stride_kernel": False})
    paddle.base.core.set_num_threads(cpu_threads())


def _keep_freed_memory() -> None:
    """Otherwise every large temporary goes back to the system, and page-faults in again."""
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt and not any(name.startswith("MALLOC_") for name in os.environ):
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_MXFAST, 0)  # small freed chunks would keep their large neighbours from merging
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_TOP_PAD, 64 << 20)  # the size of other threads' heaps, which the threshold does not keep
