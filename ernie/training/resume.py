"""What makes two commands the same run, and which checkpoint such a run continues from."""

import hashlib
import json
import logging
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ernie.options import TrainOptions
from ernie.training.checkpoints import Damaged, RunState, is_checkpoint, read_state
from ernie.training.hyperparameters import NEW_RUN, Began, learning_settings
from ernie.training.preparation import Prepared
from ernie.training.run_folder import RunFolder, differences
from ernie.training.splitting import SPLIT_RULE
from tokenization.errors import InputError

log = logging.getLogger(__name__)

STARTING_WEIGHTS = "the starting weights"
RULE_OF_SPLIT = "the rule of --dev_fraction"
VERSION_OF_DEFAULTS = "the version of the defaults"
DATA_ORDER = ("the train set", "the global batch", "--in_tokens", "--stratify", "--random_seed", VERSION_OF_DEFAULTS)


def identity_of(options: TrainOptions, prepared: Prepared, global_batch: int) -> dict[str, Any]:
    """Contents rather than paths, and the global batch rather than its split among ranks."""
    spec = prepared.spec
    identity: dict[str, Any] = {"the command": "ernie train"}
    identity |= {f"--{name}": value for name, value in learning_settings(options, prepared.hyperparameters).items()}
    identity |= asdict(spec.config) | asdict(spec.reading)
    identity |= {
        f"the task's {name}": value
        for name, value in spec.task.settings().items()
        if name not in spec.task.tuned_fields
    }
    for stage in ("train", "dev", "test"):
        dataset = prepared.datasets.get(stage)
        identity[f"the {stage} set"] = f"{len(dataset)} documents ({dataset.fingerprint()})" if dataset else None
    identity[RULE_OF_SPLIT] = prepared.split_rule
    identity[VERSION_OF_DEFAULTS] = prepared.hyperparameters.version
    identity["the global batch"] = global_batch
    identity["the tokenizer"] = spec.tokenizer.fingerprint[:16]
    identity[STARTING_WEIGHTS] = _fingerprint(prepared.tensors)
    return json.loads(json.dumps(identity))


def split_rule_for(folder: RunFolder, options: TrainOptions) -> int:
    """That of the run to be continued, or its data would change under it. A run that names none has the first."""
    earlier = _earlier_identity(folder, options)
    return earlier.get(RULE_OF_SPLIT, 1) if earlier else SPLIT_RULE


def how_it_began(folder: RunFolder, options: TrainOptions) -> Began:
    """A run that names no version of the defaults has the first."""
    if not (earlier := _earlier_identity(folder, options)):
        return NEW_RUN
    resumes = options.init_checkpoint and is_checkpoint(Path(options.init_checkpoint))
    return Began(earlier.get(VERSION_OF_DEFAULTS, 1), earlier.get("--head_init", "random") if resumes else None)


def _earlier_identity(folder: RunFolder, options: TrainOptions) -> dict[str, Any]:
    """Of the run that this command continues; empty if it starts one."""
    earlier = {} if options.overwrite else folder.identity()
    if earlier.get("--fast_dev_run") and not options.fast_dev_run:  # a trial makes way for the real run
        earlier = {}
    if not earlier and options.init_checkpoint and is_checkpoint(path := Path(options.init_checkpoint)):
        with suppress(Damaged):  # `find_start` reports it
            earlier = read_state(path).identity
    return earlier


def find_start(folder: RunFolder, options: TrainOptions, identity: dict[str, Any]) -> dict[str, Any]:
    """Take the folder for this run. Returns its `identity`, and `metrics` if it has finished or else the
    `checkpoint` and `state` to continue from, if there are any."""
    given = None
    if options.init_checkpoint and is_checkpoint(path := Path(options.init_checkpoint)):
        given = path, _checked_state(path, identity)
        identity = identity | {STARTING_WEIGHTS: given[1].identity[STARTING_WEIGHTS]}
    source = options.weights_source
    if options.overwrite and source and folder.owns(Path(source)):
        raise InputError(
            f"--overwrite true would delete {source}, where this run starts. Choose another --checkpoints."
        )
    metrics = folder.begin(identity, options.overwrite)
    if metrics is not None:
        return {"identity": identity, "metrics": metrics}
    found = folder.newest_checkpoint() or given
    if found is None:
        return {"identity": identity}
    path, state = found
    state.identity = identity
    if not folder.has_own_best:  # the checkpoint's best model stayed in another folder, or there is none yet
        state.best_step, state.best_score, state.evaluations_since_best = None, None, 0
    return {"identity": identity, "checkpoint": str(path), "state": asdict(state)}


def _checked_state(path: Path, identity: dict[str, Any]) -> RunState:
    try:
        state = read_state(path)
    except Damaged as error:
        raise InputError(f"--init_checkpoint: {error} Choose an earlier checkpoint.") from None
    settings = {name: value for name, value in identity.items() if name != STARTING_WEIGHTS}
    shape = {
        name: settings[name]
        for name in (
            *DATA_ORDER,
            "--freeze_layers",
            "--lora_rank",
            "memory_len",
            "the task's name",
            "the task's labels",
            "the task's combine",
        )
        if name in settings
    }
    if changes := differences(state.identity, shape):
        raise InputError(
            f"--init_checkpoint {path} cannot be resumed: {changes}. To take only its weights, give it as --model."
        )
    if changes := differences(state.identity, settings):
        log.warning("Resuming %s with other settings: %s.", path, changes)
    return state


def _fingerprint(tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(np.ascontiguousarray(tensors[name]).data)
    return digest.hexdigest()[:16] if tensors else "random"
