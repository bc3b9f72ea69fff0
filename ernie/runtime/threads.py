"""Using all cores of a CPU.

Paddle spreads only matrix products over cores; the rest of a layer runs on one. So the segments of a step are
dealt out to a few threads, each with its share of the cores. Paddle releases the interpreter lock as it computes.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import paddle

from ernie.runtime import cpu_threads
from ernie.runtime.forking import in_forked_child

Result = TypeVar("Result")

MAX_WORKERS = 4  # each holds a copy of the gradients
MIN_WIDTH = 128  # a narrower model spends its time in Python, where threads only queue
CPU_BATCH_TOKENS = 512  # enough for full-speed matrix products, and small enough to stay in the cache


def worker_count(width: int, on_cpu: bool) -> int:
    if not on_cpu or width < MIN_WIDTH:
        return 1
    cores = cpu_threads()
    return max(range(1, min(cores, MAX_WORKERS) + 1), key=lambda count: (cores // count * count + count, count))


def side_by_side(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run the jobs at once, and return their results in order.

    The allocator keeps freed memory for the thread that used it. So the caller takes the first job, and each other
    job always gets the same thread.
    """
    if len(jobs) <= 1:
        return [job() for job in jobs]

    def run(job: Callable[[], Result]) -> Result:
        paddle.base.core.set_num_threads(max(1, cpu_threads() // len(jobs)))
        return job()

    futures = [_worker(number).submit(run, job) for number, job in enumerate(jobs[1:], 1)]
    try:
        return [run(jobs[0]), *(future.result() for future in futures)]
    finally:
        paddle.base.core.set_num_threads(cpu_threads())


@cache
def _worker(number: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, thread_name_prefix=f"ernie-{number}")


in_forked_child(_worker.cache_clear)  # a fork copies the pools but not their threads, so their jobs would never run
