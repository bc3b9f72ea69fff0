"""What this process has: cores, memory and optional packages."""

import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any

from reader.machine import available_cores as available_cores
from tokenization.errors import InputError


def cpu_threads() -> int:
    """$OMP_NUM_THREADS as the user or the launcher set it, else the cores that this process may use."""
    return _threads_at_start


def _count_threads() -> int:
    chosen = os.environ.get("OMP_NUM_THREADS", "")
    # Importing Paddle sets the variable to 1 when it is unset, so after that a 1 is nobody's choice.
    if chosen.isdigit() and int(chosen) > ("paddle" in sys.modules):
        return int(chosen)
    return available_cores()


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


def missing_package(name: str) -> InputError:
    """For a plain dependency, which an environment that only serves an export may lack."""
    return InputError(
        f"This needs {name}, which is not installed. An export's wheel brings only what serving needs. "
        'For the whole toolkit, run pip install ".[cpu]" in the checkout.'
    )
