"""A blend's model folder: config.json, its word models in model.safetensors, and a model folder for each encoder."""

import logging
import os
import shutil
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ernie.inference.blend import COMBINES, Blend, EncoderMember, Member
from ernie.inference.predictor import BasePredictor, load_predictor
from ernie.linear.stacking import Stack
from ernie.linear.word_model import WordModel
from ernie.models.loading import FORMAT_VERSION, locate_model
from ernie.models.loading.folder import TENSOR_FILE, check_files, write_config
from ernie.options import LoadOptions, ModelOptions
from ernie.tasks import task_from
from ernie.tasks.whole_text import WholeTextTask
from ernie.weights.json_files import CONFIG_FILE, is_ours, read_json
from ernie.weights.tensor_files import Tensors, read_tensors, write_tensors
from reader.storage import sha256
from tokenization.errors import InputError

log = logging.getLogger(__name__)


class StoredEncoder(NamedTuple):
    folder: Path
    combine: str


def load_model(options: LoadOptions) -> BasePredictor:
    """Whatever --model names: an encoder or a blend, exported or not."""
    folder = find_blend(options.model)
    return open_blend(folder, options) if folder else load_predictor(options)


def find_blend(source: str | None) -> Path | None:
    folder = locate_model(source) if source else None
    return folder if folder and is_ours(folder) and "blend" in read_json(folder / CONFIG_FILE) else None


def write_blend(
    folder: Path,
    task: WholeTextTask,
    columns: dict[str, str],
    members: Mapping[str, WordModel | StoredEncoder],
    stack: Stack,
) -> None:
    """Into an existing folder."""
    tensors, described = {"bias": stack.bias}, {}
    for name, weight in stack.weights.items():
        member = members[name]
        if isinstance(member, WordModel):
            tensors |= {f"{name}/{key}": tensor for key, tensor in member.tensors().items()}
            described[name] = {"kind": "words", "weight": weight}
        else:
            shutil.copytree(member.folder, folder / name, copy_function=link_or_copy)
            described[name] = {"kind": "encoder", "weight": weight, "combine": member.combine}
    write_tensors(folder / TENSOR_FILE, tensors)
    checksums = {TENSOR_FILE: sha256(folder / TENSOR_FILE)}
    write_config(folder, {"task": task.settings(), "columns": columns, "blend": described, "checksums": checksums})


def encoders_in(folder: Path) -> list[str]:
    return [name for name, member in read_json(folder / CONFIG_FILE)["blend"].items() if member["kind"] == "encoder"]


def link_or_copy(source: str, target: str) -> None:
    """Models' files are replaced, never edited, so folders can share them where the disk allows it."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def tensors_under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(f"{prefix}/"): one for name, one in tensors.items() if name.startswith(f"{prefix}/")}


def open_blend(folder: Path, options: LoadOptions) -> Blend:
    description, path = read_json(folder / CONFIG_FILE), folder / TENSOR_FILE
    idle = {one.name: None for one in fields(ModelOptions) if getattr(options, one.name) is not None}
    if given := [f"--{name}" for name in idle if name != "model"]:
        log.warning("A blend reads as it was trained to, so these flags have no effect: %s.", ", ".join(given))
    try:
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder}: a newer ernie-finetune wrote this model. Upgrade to use it.")
        check_files(folder, description["checksums"])
        tensors, task = read_tensors(path), task_from(description["task"])
        if not isinstance(task, WholeTextTask) or len(tensors["bias"]) != (len(set(task.label_names)) or 1):
            raise ValueError("its labels do not fit the weights")
        members: dict[str, Member] = {}
        for name, member in description["blend"].items():
            if member["kind"] == "words":
                members[name] = WordModel.of_tensors(tensors_under(name, tensors))
            elif not (name.isidentifier() and member["combine"] in COMBINES):
                raise ValueError(f"no such member as {name!r}")
            elif not is_ours(folder / name):
                raise InputError(f"{folder / name}: this part of the blend is missing. Copy the whole model folder.")
            else:
                own = replace(options, **idle | {"model": str(folder / name)})  # type: ignore[arg-type]
                members[name] = EncoderMember(load_predictor(own), member["combine"])
        weights = {name: float(member["weight"]) for name, member in description["blend"].items()}
        return Blend(task, dict(description["columns"]), members, Stack(weights, np.asarray(tensors["bias"], float)))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder / CONFIG_FILE} is damaged ({error}). Copy the model folder again.") from None
