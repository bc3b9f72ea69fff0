"""How many workers this node runs, and on which GPUs."""

import logging
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import Path

import yaml

from ernie.launch.arguments import LaunchOptions
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def assign_gpus(options: LaunchOptions, program: Sequence[str]) -> list[int | None]:
    """One entry per worker: its GPU, or None for the CPU."""
    selected = _parse_selection(options.selected_gpus) if options.selected_gpus else []
    cpu_wanted = asks_for_cpu(program)
    visible = 0 if cpu_wanted else count_gpus()
    if not visible:
        if selected:
            reason = "the workers are told to use the CPU" if cpu_wanted else "there is no GPU"
            log.warning("--selected_gpus %s, but %s. Starting CPU processes.", options.selected_gpus, reason)
        return [None] * (options.nproc_per_node or len(selected) or 1)
    gpus = selected or list(range(visible))
    workers = options.nproc_per_node or len(gpus)
    if workers > len(gpus):
        raise InputError(
            f"--nproc_per_node {workers}: only {len(gpus)} GPU(s) are {'selected' if selected else 'visible'}, and "
            "each worker needs its own. Lower it, or give the script --device cpu."
        )
    if max(gpus[:workers]) >= visible:
        raise InputError(
            f"--selected_gpus {options.selected_gpus}: {visible} GPU(s) are visible. Use numbers below {visible}."
        )
    return list(gpus[:workers])


def count_gpus() -> int:
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return 0
    present = sum(line.startswith("GPU ") for line in listing.splitlines())
    if not present or "CUDA_VISIBLE_DEVICES" not in os.environ:
        return present

    def is_valid(entry: str) -> bool:  # CUDA ignores everything from the first invalid entry on
        return int(entry) < present if entry.isdecimal() else entry.startswith(("GPU-", "MIG-"))

    return len(list(takewhile(is_valid, map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(",")))))


def asks_for_cpu(program: Sequence[str]) -> bool:
    """By the workers' --device or --use_cuda, on their command line or in their --config."""
    words = [word for argument in program for word in (argument.split("=", 1) if argument[:2] == "--" else [argument])]
    flags = {name[2:]: value for name, value in pairwise(words) if name.startswith("--") and value}
    if "config" in flags and Path(flags["config"]).is_file():  # reading a pipe would empty it
        with suppress(OSError, ValueError, AttributeError, yaml.YAMLError):  # the workers say what is wrong with it
            text = Path(flags["config"]).read_text(encoding="utf-8-sig").expandtabs()  # JSON may be indented by tabs
            flags = {name.removeprefix("--"): value for name, value in yaml.load(text, yaml.BaseLoader).items()} | flags
    device = flags.get("device", "auto")
    return device == "cpu" or (device == "auto" and str(flags.get("use_cuda")).lower() in ("false", "0"))


def _parse_selection(text: str) -> list[int]:
    entries = [entry.strip() for entry in text.split(",")]
    if not all(entry.isdecimal() for entry in entries) or len(set(map(int, entries))) < len(entries):
        raise InputError(f"--selected_gpus {text}: use different GPU numbers with commas, such as 0,1.")
    return [int(entry) for entry in entries]
