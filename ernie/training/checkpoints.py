"""A step_N folder: a model folder, the optimizer's state, and state.json with a checksum for every file."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ernie.models.loading import FORMAT_VERSION, save_model_folder
from ernie.models.lora import merge_adapters
from ernie.tasks.spec import ModelSpec
from ernie.weights import write_tensors
from reader.storage import atomic_folder, sha256
from tokenization.errors import InputError

STATE_FILE = "state.json"
OPTIMIZER_FILE = "optimizer.safetensors"


@dataclass
class RunState:
    """All that lives between steps, apart from tensors."""

    identity: dict[str, Any]  # the settings and data that make this run the one it is
    fresh: list[str]  # the parameters that did not come from the starting weights
    step: int = 0  # steps done
    best_step: int | None = None
    best_score: list[float] | None = None
    evaluations_since_best: int = 0
    precision: dict[str, float] = field(default_factory=dict)
    probe_seconds: float = 0.0  # spent on the head's first fit
    step_seconds: float = 0.0  # spent on the `timed_steps`; evaluating and saving do not count
    timed_steps: int = 0  # fewer than `step` if a release without a clock began the run
    out_of_time: bool = False  # --max_seconds ended it


class Stored(Protocol):
    """What is written of a model."""

    spec: ModelSpec

    def tensors(self) -> dict[str, np.ndarray]: ...


class Damaged(InputError):
    """A checkpoint is not as it was written."""


def write_model(folder: Path, model: Stored, merged: bool = True) -> None:
    """Only a checkpoint keeps adapters apart from the weights, to go on training them."""
    spec, tensors = model.spec, model.tensors()
    save_model_folder(
        folder, spec.config, spec.tokenizer, merge_adapters(tensors) if merged else tensors, spec.settings()
    )


def write_checkpoint(folder: Path, model: Stored, optimizer_state: dict[str, np.ndarray], state: RunState) -> None:
    with atomic_folder(folder) as draft:
        write_model(draft, model, merged=False)
        write_tensors(draft / OPTIMIZER_FILE, optimizer_state)
        content = {
            "format_version": FORMAT_VERSION,
            "state": asdict(state),
            "files": {path.name: sha256(path) for path in sorted(draft.iterdir())},
        }
        (draft / STATE_FILE).write_text(json.dumps({**content, "checksum": _checksum(content)}, indent=2))


def is_checkpoint(folder: Path) -> bool:
    return (folder / STATE_FILE).is_file() or (folder / OPTIMIZER_FILE).is_file()


def read_state(folder: Path) -> RunState:
    """The state of a checkpoint, once every file in it has proved intact."""
    try:
        content = json.loads((folder / STATE_FILE).read_text(encoding="utf-8"))
        if content.pop("checksum") != _checksum(content):
            raise ValueError
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise Damaged(f"{folder / STATE_FILE} is missing or damaged.") from None
    if content["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: a newer ernie-finetune wrote this checkpoint. Upgrade to continue it.")
    for name, checksum in content["files"].items():
        if not (folder / name).is_file() or sha256(folder / name) != checksum:
            raise Damaged(f"{folder / name} is missing or damaged.")
    return RunState(**content["state"])


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
