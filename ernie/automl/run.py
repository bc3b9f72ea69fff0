"""One `ernie auto` command from end to end: read, search, score, report."""

import json
import logging
from dataclasses import fields
from pathlib import Path
from typing import Any

from ernie.automl.budget import Budget
from ernie.automl.data import Data, fingerprint, read_data
from ernie.automl.options import AutoOptions
from ernie.automl.results import conclude
from ernie.automl.search import Search
from ernie.inference.blend_folder import find_blend
from ernie.models.loading import locate_model, read_description
from ernie.options import ModelOptions, TaskOptions, TrainOptions
from ernie.runtime.device import launched_ranks
from ernie.training.preparation import name_idle_flags, settle
from ernie.training.progress import EventLog
from ernie.training.run_folder import RunFolder
from ernie.training.signals import Interrupted
from reader.storage import remove_folder
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def run_auto(flags: AutoOptions) -> dict[str, Any]:
    if launched_ranks() > 1:
        raise InputError("`ernie auto` is one process. Start it without the launcher, or launch `ernie train`.")
    if not flags.train_set:
        raise InputError("No file was chosen. Give --train_set.")
    budget, options = Budget(flags.time_limit), settle(flags.for_training)
    with budget.paused():  # a wrong --model shows before any time is spent
        source = locate_model(options.model) if options.model else None
    if source and find_blend(str(source)):
        read_description(source)  # it names the blend's encoders
    data, folder = read_data(options, budget.limit), RunFolder(options.checkpoints)
    name_idle_flags(options, type(data.task))
    if idle := [f"--{name}" for name in ("memory_len", "repeat_input", "eval_all") if getattr(options, name)]:
        log.warning("The encoder reads without memory here, so these flags have no effect: %s.", ", ".join(idle))
    if options.overwrite and source and folder.owns(Path(source)):
        raise InputError(
            f"--overwrite true would delete {source}, where this run starts. Choose another --checkpoints."
        )
    identity = _identity(data, options, budget)
    folder.claim()
    try:
        with folder.writing(folder.path):
            if (metrics := folder.begin(identity, options.overwrite)) is not None:
                log.info("The run in %s has finished already. To search again, give --overwrite true.", folder.path)
                return metrics
            search = Search(data, options, budget, folder, EventLog(folder.events))
            search.event_log.note("start", 0)
            _describe(data, budget)
            search.run()
            metrics = conclude(search)
            folder.finish(identity, metrics)
            remove_folder(folder.stages)
            return metrics
    except KeyboardInterrupt:
        usable = f" The best model so far is in {folder.best}." if folder.best.exists() else ""
        without = ", but without --overwrite" * options.overwrite
        raise Interrupted(f"Stopped.{usable} Run the same command again to continue{without}.", 130) from None
    finally:
        folder.release()


def _identity(data: Data, options: TrainOptions, budget: Budget) -> dict[str, Any]:
    names = [one.name for one in (*fields(ModelOptions), *fields(TaskOptions))]
    flags = {name: getattr(options, name) for name in names if name != "label_map_config"}
    for name in ("model", "ernie_config_path", "vocab_path"):  # the folder holds no path
        flags[name] = flags[name] and Path(flags[name]).name
    identity = {"the command": "ernie auto", "--time_limit": budget.limit, "--random_seed": options.random_seed}
    identity |= {f"--{name}": value for name, value in flags.items()}
    identity |= {"the task": data.task.name, "the labels": data.task.label_names}
    identity |= {"the train set": fingerprint(data.examples), "the documents held back": len(data.held_back)}
    identity |= {f"the {stage} set": fingerprint(data.given.get(stage, [])) for stage in ("dev", "test")}
    return json.loads(json.dumps(identity))


def _describe(data: Data, budget: Budget) -> None:
    labels = f", {len(data.task.label_names):,} labels" if data.task.label_names else ""
    back = f"; {len(data.held_back):,} are held back to score the result" if len(data.held_back) else ""
    log.info(
        "%s%s, %s documents%s. Time limit: %g s.", data.task.name, labels, f"{len(data.examples):,}", back, budget.limit
    )
    for note in data.notes:
        log.warning("%s", note)
