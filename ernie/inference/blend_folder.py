"""A blend's model folder: config.json, its members' arrays in model.safetensors, and a folder for each encoder."""

import logging
from dataclasses import fields, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ernie.inference.blend import BaseBlend, Blend
from ernie.inference.cascade import Shortcut
from ernie.inference.members import load_members, save_members
from ernie.inference.predictor import BasePredictor, load_predictor
from ernie.inference.scope import Scope
from ernie.models.loading import FORMAT_VERSION, locate_model
from ernie.models.loading.folder import TENSOR_FILE, check_files, write_config
from ernie.options import LoadOptions, ModelOptions
from ernie.tasks import task_from
from ernie.tasks.fields import Fields
from ernie.weights.json_files import CONFIG_FILE, is_ours, read_json
from ernie.weights.tensor_files import Tensors, read_tensors, write_tensors
from reader.storage import sha256
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def load_model(options: LoadOptions) -> BasePredictor:
    """Whatever --model names: an encoder or a blend, exported or not."""
    folder = find_blend(options.model)
    return open_blend(folder, options) if folder else load_predictor(options)


def find_blend(source: str | None) -> Path | None:
    folder = locate_model(source) if source else None
    return folder if folder and is_ours(folder) and "blend" in read_json(folder / CONFIG_FILE) else None


def save_blend(folder: Path, blend: BaseBlend) -> None:
    """Into an existing folder."""
    described, tensors = save_members(folder, blend.members)
    weights, own_tensors = blend.weights()
    decisions, decision_tensors = _decisions_of(blend) if isinstance(blend, Blend) else ({}, {})
    write_tensors(folder / TENSOR_FILE, tensors | own_tensors | decision_tensors)
    members = {name: own | {"weight": weights[name]} for name, own in described.items()}
    checksums = {TENSOR_FILE: sha256(folder / TENSOR_FILE)}
    description = {"task": blend.task.settings(), "columns": blend.columns, "blend": members, "checksums": checksums}
    write_config(folder, description | decisions)


def _decisions_of(blend: Blend) -> tuple[dict[str, Any], Tensors]:
    """Its scope and its cascade, where it has them."""
    settings, tensors = dict[str, Any](), Tensors()
    if blend.scope:
        settings["scope"], tensors = blend.scope.save()
    for number, shortcut in enumerate(blend.shortcuts):
        own, arrays = shortcut.save(f"cascade/{number}")
        settings.setdefault("cascade", []).append(own)
        tensors |= arrays
    return settings, tensors


def encoders_in(folder: Path) -> list[str]:
    """The members that are model folders of their own."""
    return [name for name in read_json(folder / CONFIG_FILE)["blend"] if is_ours(folder / name)]


def open_blend(folder: Path, options: LoadOptions) -> BaseBlend:
    description = read_json(folder / CONFIG_FILE)
    idle = {one.name: None for one in fields(ModelOptions) if getattr(options, one.name) is not None}
    if given := [f"--{name}" for name in idle if name != "model"]:
        log.warning("A blend reads as it was trained to, so these flags have no effect: %s.", ", ".join(given))
    try:
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder}: a newer ernie-finetune wrote this model. Upgrade to use it.")
        check_files(folder, description["checksums"])
        tensors, task = read_tensors(folder / TENSOR_FILE), task_from(description["task"])
        members = load_members(folder, description["blend"], tensors, replace(options, **idle))  # type: ignore[arg-type]
        weights = {name: member["weight"] for name, member in description["blend"].items()}
        kind = resolve_name("ernie.inference.field_blend:FieldBlend") if isinstance(task, Fields) else Blend
        blend = kind.of_weights(task, dict(description["columns"]), members, weights, tensors)
        if "scope" in description:
            blend = replace(blend, scope=Scope.load(description["scope"], tensors, len(task.label_names), members))
        if "cascade" in description:
            steps = enumerate(description["cascade"])
            shortcuts = [
                Shortcut.load(f"cascade/{at}", own, tensors, len(task.label_names), members) for at, own in steps
            ]
            blend = replace(blend, shortcuts=shortcuts)
        if options.int8 and not blend.encoders:
            log.warning("--int8 has no effect on this blend, which has no encoder.")
        return blend.with_engines(lambda encoder: encoder.engine)  # opens each now, so that a damaged one is refused
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{folder / CONFIG_FILE} is damaged ({error}). Copy the model folder again.") from None
