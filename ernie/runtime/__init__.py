"""The device, CPU threads and logs. Importing this needs no Paddle."""

from ernie.runtime.device import choose_device, wanted_device
from ernie.runtime.process import available_cores, cpu_threads, peak_memory_mb, require
from ernie.runtime.startup import mkl_cpu_type, start_paddle

__all__ = [
    "available_cores",
    "choose_device",
    "cpu_threads",
    "mkl_cpu_type",
    "peak_memory_mb",
    "require",
    "start_paddle",
    "wanted_device",
]
