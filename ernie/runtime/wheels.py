"""Which build of Paddle can run on this machine's cards. Standard library only: set-up reads it before installing."""

import ctypes
import os
import platform
import subprocess
import sys
from typing import NamedTuple

PADDLE_INDEX = "https://www.paddlepaddle.org.cn/packages/stable"
CPU_WHEEL = "paddlepaddle>=3.0,<4"


class Card(NamedTuple):
    name: str
    capability: float | None  # None under a driver older than 510, which cannot tell, and knows no Hopper
    driver: int  # its major version

    def __str__(self) -> str:
        return f"{self.name} (compute capability {self.capability or 'unknown'}, driver {self.driver})"


class Wheel(NamedTuple):
    cuda: str | None  # its folder in Paddle's index; None for the one on PyPI
    oldest: float  # the compute capabilities that it has kernels for
    newest: float
    driver: int  # the oldest that runs it
    advised_driver: int = 0  # where Paddle asks for a newer one than CUDA's minor-version compatibility needs

    def __str__(self) -> str:
        return f"paddlepaddle-gpu 3 for {self.cuda}" if self.cuda else "paddlepaddle-gpu 2.6.2"

    @property
    def pip_arguments(self) -> list[str]:
        if not self.cuda:
            return ["paddlepaddle-gpu==2.6.2"]
        root = (os.environ.get("ERNIE_PADDLE_INDEX") or PADDLE_INDEX).rstrip("/")
        return ["paddlepaddle-gpu>=3.0,<4", "--index-url", f"{root}/{self.cuda}/"]

    @property
    def command(self) -> str:
        requirement, *flags = self.pip_arguments
        return " ".join(["pip install", f'"{requirement}"', *flags])

    def has_kernels(self, card: Card) -> bool:
        return self.oldest <= card.capability <= self.newest if card.capability else self.newest < 9


PYPI_WHEEL = Wheel(None, 6.1, 8.9, 450)
# In order of preference. Those of Paddle's index bring their CUDA libraries; PyPI's needs the system's.
WHEELS = (
    Wheel("cu126", 7.0, 9.0, 525, 550),
    Wheel("cu129", 7.5, 12.9, 525, 550),
    Wheel("cu118", 6.0, 8.9, 450),
    PYPI_WHEEL,
)


def visible_cards() -> list[Card]:
    rows = _query("name,compute_cap,driver_version") or [
        (name, "", driver) for name, driver in _query("name,driver_version")
    ]
    cards = [Card(name, _number(capability), int(_number(driver) or 0)) for name, capability, driver in rows]
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None or chosen.startswith(("GPU-", "MIG-")):
        return cards
    return [card for index, card in enumerate(cards) if str(index) in map(str.strip, chosen.split(","))]


def fitting_wheels(cards: list[Card]) -> list[Wheel]:
    """Those that run on all of the cards, best first."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return []
    fitting = [
        wheel
        for wheel in WHEELS
        if all(wheel.has_kernels(card) and card.driver >= wheel.driver for card in cards)
        and (wheel.cuda or _system_runs_pypi_wheel())
    ]
    return sorted(fitting, key=lambda wheel: any(card.driver < wheel.advised_driver for card in cards))


def remedy(cards: list[Card]) -> str:
    """One sentence on how to get these cards working."""
    if wheels := fitting_wheels(cards):
        return f"To use the GPU, run pip uninstall paddlepaddle paddlepaddle-gpu, then {wheels[0].command}"
    if drivers := [wheel.driver for wheel in WHEELS if all(map(wheel.has_kernels, cards))]:
        if min(drivers) > cards[0].driver:
            return f"To use the GPU, update the NVIDIA driver to {min(drivers)} or later"
        return f"Paddle publishes no GPU wheel for {platform.machine()}, so using the GPU means building it from source"
    if len(set(cards)) > 1:
        return "No one wheel suits all of these cards: choose some with CUDA_VISIBLE_DEVICES"
    return "Paddle's wheels need a card of compute capability 6.0 to 12.9"


def _system_runs_pypi_wheel() -> bool:
    return sys.version_info < (3, 13) and all(map(_loads, ("libcublas.so.11", "libcudnn.so.8")))


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def _query(fields: str) -> list[tuple[str, ...]]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        lines = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return []
    commas = fields.count(",")
    return [tuple(map(str.strip, line.rsplit(",", commas))) for line in lines if line.count(",") >= commas]


def _number(text: str) -> float | None:
    """Of "8.6" or "550.54.14"; None of "[N/A]"."""
    try:
        return float(".".join(text.split(".")[:2]))
    except ValueError:
        return None
