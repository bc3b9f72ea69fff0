"""Each runner is a script for its own environment. It reads a job file, and then times a pass whenever it is asked."""

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def read_job() -> dict[str, Any]:
    return json.loads(Path(sys.argv[1]).read_text())


def take_turns(passes: dict[str, Callable[[], object]], **facts: Any) -> None:
    """A line of input names a pass. Each answer, like the `facts` at the start, is one line of JSON."""
    print("\n" + json.dumps(facts), flush=True)
    for line in sys.stdin:
        began = time.perf_counter()
        passes[line.strip()]()
        print("\n" + json.dumps({"seconds": time.perf_counter() - began, "peak_memory_mb": _peak()}), flush=True)


def _peak() -> int:
    """`ru_maxrss` would start from that of the process that started this one."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) // 1024
