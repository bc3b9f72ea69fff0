"""A blend's model folder: config.json, its members' arrays in model.safetensors, and a folder for each encoder."""

import logging
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from ernie.inference.blend import Blend
from ernie.inference.disputed import DisputedTexts
from ernie.inference.members import load_members, save_members
from ernie.inference.predictor import BasePredictor, load_predictor
from ernie.linear.stacking import Stack
from ernie.models.loading import FORMAT_VERSION, locate_model
from ernie.models.loading.folder import TENSOR_FILE, check_files, write_config
from ernie.options import LoadOptions, ModelOptions
from ernie.tasks import task_from
from ernie.tasks.whole_text import WholeTextTask
from ernie.weights.json_files import CONFIG_FILE, is_ours, read_json
from ernie.weights.tensor_files import read_tensors, write_tensors
from reader.storage import sha256
from tokenization.errors import InputError

log = logging.getLogger(__name__)

DISPUTED = ("disputed.hashes", "disputed.scores")


def load_model(options: LoadOptions) -> BasePredictor:
    """Whatever --model names: an encoder or a blend, exported or not."""
    folder = find_blend(options.model)
    return open_blend(folder, options) if folder else load_predictor(options)


def find_blend(source: str | None) -> Path | None:
    folder = locate_model(source) if source else None
    return folder if folder and is_ours(folder) and "blend" in read_json(folder / CONFIG_FILE) else None


def save_blend(folder: Path, blend: Blend) -> None:
    """Into an existing folder."""
    described, tensors = save_members(folder, blend.members)
    tensors |= {"bias": blend.stack.bias} | dict(zip(DISPUTED, blend.disputed or (), strict=False))
    write_tensors(folder / TENSOR_FILE, tensors)
    members = {name: own | {"weight": blend.stack.weights[name]} for name, own in described.items()}
    checksums = {TENSOR_FILE: sha256(folder / TENSOR_FILE)}
    write_config(
        folder, {"task": blend.task.settings(), "columns": blend.columns, "blend": members, "checksums": checksums}
    )


def encoders_in(folder: Path) -> list[str]:
    """The members that are model folders of their own."""
    return [name for name in read_json(folder / CONFIG_FILE)["blend"] if is_ours(folder / name)]


def open_blend(folder: Path, options: LoadOptions) -> Blend:
    description = read_json(folder / CONFIG_FILE)
    idle = {one.name: None for one in fields(ModelOptions) if getattr(options, one.name) is not None}
    if given := [f"--{name}" for name in idle if name != "model"]:
        log.warning("A blend reads as it was trained to, so these flags have no effect: %s.", ", ".join(given))
    try:
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder}: a newer ernie-finetune wrote this model. Upgrade to use it.")
        check_files(folder, description["checksums"])
        tensors, task = read_tensors(folder / TENSOR_FILE), task_from(description["task"])
        if not isinstance(task, WholeTextTask) or len(tensors["bias"]) != (len(set(task.label_names)) or 1):
            raise ValueError("its labels do not fit the weights")
        members = load_members(folder, description["blend"], tensors, replace(options, **idle))  # type: ignore[arg-type]
        weights = {name: float(member["weight"]) for name, member in description["blend"].items()}
        disputed = DisputedTexts(*map(tensors.__getitem__, DISPUTED)) if DISPUTED[0] in tensors else None
        stack = Stack(weights, np.asarray(tensors["bias"], float))
        blend = Blend(task, dict(description["columns"]), members, stack, disputed)
        return blend.with_engines(lambda encoder: encoder.engine)  # opens each now, so that a damaged one is refused
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder / CONFIG_FILE} is damaged ({error}). Copy the model folder again.") from None
