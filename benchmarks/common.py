"""What the benchmarks share."""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[1]
RUNNERS = CHECKOUT / "benchmarks" / "runners"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
INSTRUCTIONS = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512_bf16": "bfloat16"}


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def hardware() -> str:
    from ernie.runtime import available_cores

    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    name, cores = re.search(r"model name\s*: (.*)", text), available_cores()
    has = ", ".join(title for flag, title in INSTRUCTIONS.items() if flag in text) or "no AVX2"
    return f"{cores} core{'s' * (cores > 1)} of {name[1] if name else platform.processor()} ({has})"


def run(command: list[Any], folder: Path | None = None, /, **variables: str) -> str:
    """What a command prints. Its standard error shows only if it fails."""
    words, environment = list(map(str, command)), os.environ | variables
    result = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-4000:]}")
    return result.stdout


def run_for_json(command: list[Any], **variables: str) -> Any:
    """The JSON on the last line that a command prints."""
    return json.loads(run(command, **variables).splitlines()[-1])


def run_ours(command: list[Any]) -> Any:
    return run_for_json([sys.executable, *command], PYTHONPATH=str(CHECKOUT))


def train(folder: Path, launcher: tuple[Any, ...] = (), **flags: Any) -> list[dict[str, Any]]:
    """Run `ernie train` on the CPU in a process of its own, and return an event for every step."""
    flags = {"checkpoints": folder, "overwrite": True, "skip_steps": 1, "device": "cpu", **flags}
    run_ours([*launcher, CHECKOUT / "run_classifier.py", *(f"--{name}={value}" for name, value in flags.items())])
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    return [event for event in events if event["event"] == "train"]


def write_texts(path: Path, texts: list[str]) -> Path:
    """With alternating labels, which cost the same time as true ones."""
    rows = (json.dumps({"text": text, "label": index % 2}) + "\n" for index, text in enumerate(texts))
    with path.open("w") as file:
        file.writelines(rows)
    return path
