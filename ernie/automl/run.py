"""One `ernie auto` command from end to end: read, search, score, report."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from ernie.automl import format_2
from ernie.automl.budget import Budget, rough_words
from ernie.automl.data import Data, arrange
from ernie.automl.guidance import NO_GUIDANCE
from ernie.automl.learners import LEARNERS
from ernie.automl.options import AutoOptions, ScopeOptions, SearchOptions, SpeedOptions
from ernie.automl.problem import Problem
from ernie.automl.results import finish
from ernie.automl.search import Search
from ernie.automl.sources import read_sources
from ernie.automl.training_file import check_cells
from ernie.inference.blend_folder import find_blend
from ernie.models.loading import locate_model, read_description
from ernie.options import ColumnOptions, Int8Options, ModelOptions, SplitOptions, TaskOptions
from ernie.runtime.device import launched_ranks
from ernie.tasks import Example
from ernie.training.datasets import warn_of_one_class
from ernie.training.preparation import name_idle_flags, settle
from ernie.training.progress import EventLog
from ernie.training.resume import RULE_OF_SPLIT
from ernie.training.run_folder import RunFolder
from ernie.training.signals import Interrupted
from ernie.training.splitting import SPLIT_RULE, example_sources
from reader.corpus import text_hash
from reader.storage import remove_folder
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def run_auto(flags: AutoOptions) -> dict[str, Any]:
    if launched_ranks() > 1:
        raise InputError("`ernie auto` is one process. Start it without the launcher, or launch `ernie train`.")
    if not (flags.train_set or flags.label_names):
        raise InputError("No file was chosen. Give --train_set or, if there are no labels yet, --label_names.")
    budget, options = Budget(flags.time_limit), settle(flags.for_training)
    with budget.paused():  # a wrong --model shows before any time is spent
        source = locate_model(options.model) if options.model else None
    if source and find_blend(str(source)):
        read_description(source)  # it names the blend's encoders
    folder = RunFolder(options.checkpoints)
    earlier = {} if options.overwrite else folder.identity()
    rule = earlier.get(RULE_OF_SPLIT, 2) if earlier.get("the command") == "ernie auto" else SPLIT_RULE
    if rule < 3:  # the release that began this run took float32 unless it was told otherwise
        options = replace(options, use_amp=bool(options.use_amp), int8=bool(options.int8))
    with budget.reading():
        data, given = _read(options, budget.limit, rule)
    name_idle_flags(options, type(data.problem.task))
    if idle := [f"--{name}" for name in ("memory_len", "repeat_input", "eval_all") if getattr(options, name)]:
        log.warning("The encoder reads without memory here, so these flags have no effect: %s.", ", ".join(idle))
    if options.overwrite and source and folder.owns(Path(source)):
        raise InputError(
            f"--overwrite true would delete {source}, where this run starts. Choose another --checkpoints."
        )
    identity = _identity(data, given, budget, rule)
    folder.claim()
    try:
        with folder.writing(folder.path):
            if (metrics := folder.begin(identity, options.overwrite)) is not None:
                log.info("The run in %s has finished already. To search again, give --overwrite true.", folder.path)
                return metrics
            search = Search(replace(data.problem, event_log=EventLog(folder.events)), budget, folder)
            search.problem.event_log.note("start", 0)
            _describe(data, budget)
            budget.holdout_lengths = np.array(list({text_hash(one): rough_words(one) for one in data.holdout}.values()))
            budget.given_lengths = np.array([rough_words(one) for examples in given.values() for one in examples])
            search.run([one for one in LEARNERS if one.name in format_2.STAGES] if rule < 3 else None)
            metrics = finish(search, data, given)
            folder.finish(identity, metrics)
            remove_folder(folder.stages)
            return metrics
    except KeyboardInterrupt:
        usable = f" The best model so far is in {folder.best}." if folder.has_own_best else ""
        without = ", but without --overwrite" * options.overwrite
        raise Interrupted(f"Stopped.{usable} Run the same command again to continue{without}.", 130) from None
    finally:
        folder.release()


def _read(options: SearchOptions, time_limit: float, rule: int) -> tuple[Data, dict[str, list[Example]]]:
    """The training file, split; and the user's "dev" and "test" sets."""
    task_class, examples, guidance = read_sources(options, time_limit)
    files = replace(options, train_set=None, dev_fraction=None)
    given = {stage: list(read()) for stage, read in example_sources(task_class, files, options.read_options).items()}
    has_scores = any(own[0].label is not None for own in given.values())
    share = options.dev_fraction or (0 if has_scores or options.do_val is False else None)
    if rule > 2:
        data = arrange(task_class, examples, options, time_limit, share, guidance=guidance)
    else:
        data = format_2.arrange(task_class, examples, options, time_limit, share)
    data = replace(data, notes=[*guidance.notes, *data.notes])
    trained_on = set(map(text_hash, examples))
    for stage, own in given.items():
        data.problem.task.check_scored(f"{stage} set", own)
        check_cells(own, examples)
        warn_of_one_class(f"{stage} set", own)
        if shared := sum(text_hash(example) in trained_on for example in own):
            log.warning(
                "%d of the %d %s documents are in the training set too, which flatters their score.",
                shared,
                len(own),
                stage,
            )
    return data, given


def _identity(data: Data, given: dict[str, list[Example]], budget: Budget, rule: int) -> dict[str, Any]:
    """What a repeated command must match to continue this run."""
    options, task = data.problem.options, data.problem.task
    kinds = (ModelOptions, TaskOptions, SplitOptions, ColumnOptions, ScopeOptions, SpeedOptions, Int8Options)
    names = [one.name for kind in kinds for one in fields(kind)]
    flags = {name: getattr(options, name) for name in names if name != "label_map_config"}
    for name in ("model", "ernie_config_path", "vocab_path"):  # the folder holds no path
        flags[name] = flags[name] and Path(flags[name]).name
    identity = {"the command": "ernie auto", "--time_limit": budget.limit, "--random_seed": options.random_seed}
    identity |= {f"--{name}": value for name, value in flags.items()}
    identity |= {"the task": task.name, "the labels": task.label_names, RULE_OF_SPLIT: rule}
    identity["the train set"] = fingerprint([*data.problem.rows, *data.holdout])
    identity["the documents held back"] = len(data.holdout)
    identity |= {f"the {stage} set": fingerprint(given.get(stage, [])) for stage in ("dev", "test")}
    guidance = data.problem.guidance if isinstance(data.problem, Problem) else NO_GUIDANCE
    identity |= {"the names": fingerprint(guidance.as_examples()), "the unlabelled set": fingerprint(guidance.pool)}
    return json.loads(json.dumps(identity))


def fingerprint(examples: Sequence[Example]) -> str:
    digest = hashlib.sha256()
    for example in examples:
        digest.update(text_hash(example) + json.dumps(example.label).encode())
    return f"{len(examples)} documents ({digest.hexdigest()[:16]})"


def _describe(data: Data, budget: Budget) -> None:
    task, documents = data.problem.task, len(data.problem.rows) + len(data.holdout)
    labels = f", {len(task.label_names):,} labels" if task.label_names else ""
    held_out = f"; {len(data.holdout):,} are held out to score the result" if data.holdout else ""
    pool = len(data.problem.texts_and_pool) - len(data.problem)
    counts = f"{documents:,} labelled and {pool:,} unlabelled" if pool else f"{documents:,}"
    log.info("%s%s, %s documents%s. Time limit: %g s.", task.name, labels, counts, held_out, budget.limit)
    for note in data.notes:
        log.warning("%s", note)
