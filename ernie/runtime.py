"""Starting Paddle: the processor settings that must come first, and the choice of device."""

import ctypes
import importlib.util
import logging
import os
import re
import sys
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from tokenization.errors import InputError

log = logging.getLogger(__name__)

_M_MXFAST, _M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = 1, -1, -2, -4  # glibc's malloc.h


def cpu_threads() -> int:
    """$OMP_NUM_THREADS as the user or the launcher set it, else the cores that this process may use."""
    return _threads_at_start


def _count_threads() -> int:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    # Importing Paddle sets the variable to 1 when it is unset, so after that a 1 is nobody's choice.
    if chosen.isdigit() and int(chosen) > ("paddle" in sys.modules):
        return int(chosen)
    return available_cores()


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:  # a container's quota
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, min(cores, round(int(quota) / int(period))))
    except (OSError, ValueError):
        return cores


_threads_at_start = _count_threads()


def peak_memory_mb() -> int | None:
    """The most main memory that this process has held, where Linux tells."""
    status = Path("/proc/self/status")
    found = re.search(rb"VmHWM:\s*(\d+)", status.read_bytes()) if status.exists() else None
    return int(found[1]) // 1024 if found else None


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f'This needs {error.name}. In the checkout, run pip install ".[{extra}]".') from None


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
    """Import Paddle with the settings that make it fast on a CPU. The user's own variables win."""
    if importlib.util.find_spec("paddle") is None:
        raise InputError(
            'This needs PaddlePaddle, which is not installed. In the checkout, run pip install ".[cpu]", '
            'or ".[gpu]" for an NVIDIA GPU.'
        )
    if sys.platform == "linux":
        if cpu_type := mkl_cpu_type(Path("/proc/cpuinfo").read_text()):
            os.environ.setdefault("MKL_DEBUG_CPU_TYPE", cpu_type)
        _keep_freed_memory()
    os.environ.setdefault("KMP_BLOCKTIME", "1")  # or idle OpenMP threads spin for 200 ms, in the way of ours
    os.environ.setdefault("GLOG_minloglevel", "2")
    chosen_threads = os.environ.pop("OMP_NUM_THREADS", None)  # Paddle prints a warning about any but 1
    root = logging.getLogger()
    handlers, level = list(root.handlers), root.level
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about ccache and a missing GPU, neither of which matters here
        import paddle
    root.handlers, root.level = handlers, level  # the import sets up logging for the whole program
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


def wanted_device(device: str, use_cuda: bool | None) -> str:
    """--device wins over the original's --use_cuda."""
    return "cpu" if device == "auto" and use_cuda is False else device


def choose_device(device: str = "auto", use_cuda: bool | None = None) -> str:
    """Start Paddle on the device that the flags ask for, and return "cpu" or "gpu"."""
    start_paddle()
    import paddle

    wanted = wanted_device(device, use_cuda)
    if wanted != "cpu" and paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0:
        selected = os.environ.get("FLAGS_selected_gpus", "0")  # noqa: SIM112 (Paddle's own spelling)
        paddle.set_device(f"gpu:{selected.split(',')[0]}")
        return "gpu"
    if wanted == "gpu":
        raise InputError(
            '--device gpu: Paddle sees no GPU. Install ".[gpu]" and check nvidia-smi, or use --device cpu.'
        )
    if use_cuda and wanted == "auto":
        log.warning("--use_cuda true, but Paddle sees no GPU. Going on with the CPU.")
    paddle.set_device("cpu")
    return "cpu"
