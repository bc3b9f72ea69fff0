"""Installs the build of Paddle that suits this machine into the running Python's environment, and prints cpu or gpu.

ERNIE_PADDLE        cpu, or gpu to take a GPU build even where no card can use it
ERNIE_PADDLE_INDEX  a mirror of Paddle's package index
"""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

# By its path: importing the package needs libraries that may not be installed yet.
wheels = SimpleNamespace(**runpy.run_path(str(Path(__file__).resolve().parents[1] / "ernie/runtime/wheels.py")))


def pip_install(*arguments: str) -> str | None:
    """Why it failed, or None."""
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--retries", "2", *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    errors = [line for line in result.stderr.splitlines() if line.strip() and not line.startswith("[notice]")]
    return (errors or ["pip failed"])[-1].removeprefix("ERROR: ") if result.returncode else None


def install(wanted: str) -> str:
    cards = [] if wanted == "cpu" else wheels.visible_cards()
    candidates = wheels.fitting_wheels(cards) if cards else []
    if wanted == "gpu" and wheels.PYPI_WHEEL not in candidates:
        candidates.append(wheels.PYPI_WHEEL)
    failures = []
    for wheel in candidates:
        print(f"Installing {wheel}, which is a large download.", file=sys.stderr)
        if not (failure := pip_install(*wheel.pip_arguments)):
            return "gpu"
        failures.append(f"{wheel} could not be installed ({failure})")
    if wanted == "gpu":
        sys.exit(f"error: ERNIE_PADDLE=gpu, but {failures[0]}. Check the connection, or unset the variable.")
    if cards:
        cause = failures[0] if failures else "no build of Paddle runs on it"
        names = ", ".join(map(str, dict.fromkeys(cards)))
        print(f"warning: using the CPU, not {names}: {cause}. {wheels.remedy(cards)}", file=sys.stderr)
    if failure := pip_install(wheels.CPU_WHEEL):
        sys.exit(f"error: Paddle could not be installed ({failure}). It needs 64-bit Python 3.10 to 3.13.")
    return "cpu"


if __name__ == "__main__":
    print(install(os.environ.get("ERNIE_PADDLE", "")))
