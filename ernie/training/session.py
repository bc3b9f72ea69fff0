"""One `ernie train` command from end to end: prepare, start or continue, train, score the best model, report."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from ernie.inference.writers import write_answers
from ernie.models.loading.folder import TENSOR_FILE
from ernie.models.nn.model import Model
from ernie.options import TrainOptions
from ernie.runtime import cpu_threads
from ernie.training.baselines import check_on_training_set
from ernie.training.checkpoints import RunState
from ernie.training.dashboards import check_dashboard, dashboard
from ernie.training.datasets import Dataset
from ernie.training.evaluation import Evaluation, in_words
from ernie.training.fitting import build_model, describe_weights, fit_model
from ernie.training.hyperparameters import Began
from ernie.training.loop import Run, global_batch
from ernie.training.precision import Precision, half_precision
from ernie.training.preparation import Prepared, prepare
from ernie.training.progress import EventLog
from ernie.training.reporting import report_on
from ernie.training.resume import find_start, how_it_began, identity_of, split_rule_for
from ernie.training.run_folder import RunFolder, differences
from ernie.training.tensor_parallel import check_split, split_model
from ernie.training.world import World, join_world, with_tensor_parallelism
from ernie.weights import read_tensors
from reader.storage import check_writable
from tokenization.errors import InputError

log = logging.getLogger(__name__)

Metrics = dict[str, dict[str, Any]]


def train(options: TrainOptions, device: str) -> Metrics:
    world = join_world(device)
    log.info(
        "Device: %s, %d rank(s).",
        "GPU" if device == "gpu" else f"CPU with {cpu_threads()} thread(s)",
        world.size,
    )
    for name in ("is_distributed", "sharding"):
        if getattr(options, name) and world.size == 1:
            log.warning("--%s has no effect on one process. Start several with lanch.py.", name)
    world.from_leader(lambda: check_dashboard(options.dashboard))
    folder = RunFolder(options.checkpoints)
    began = Began(*world.from_leader(lambda: how_it_began(folder, options)))
    prepared = prepare(options, world.from_leader(lambda: split_rule_for(folder, options)), began)
    precision = Precision(_agreed_half_type(options, device, prepared, world, began), options, on_cpu=device == "cpu")
    precision.rounds_products &= began.version > 1  # on a CPU, such a run began in float32
    world.from_leader(folder.claim)
    try:
        with folder.writing(folder.path):
            if "train" in prepared.datasets:
                check_split(prepared.spec.config, options, precision.dtype)
                world = with_tensor_parallelism(world, options.tensor_parallel_size)
                return _fine_tune(options, prepared, world, folder, precision)
            return _only_score(options, prepared, world, folder)
    finally:
        folder.release()


def _agreed_half_type(options: TrainOptions, device: str, prepared: Prepared, world: World, began: Began) -> str | None:
    """One for all ranks: only float16 scales its gradients, so they cannot be added to those of another type."""
    if options.amp_dtype == "auto" and options.use_amp and began.version < 3:
        log.info("The run began before --amp_dtype had auto, so it goes on in float32. Name a type to change that.")
        return None
    dtype, *others = world.gather(half_precision(options, device, prepared.spec.config))
    if any(other != dtype for other in others):
        log.warning("The ranks' devices do not allow the same half precision, so all compute in float32.")
        return None
    if dtype and device == "gpu" and "train" in prepared.datasets:
        log.info("Mixed precision: %s.", dtype)
    return dtype


def _fine_tune(
    options: TrainOptions, prepared: Prepared, world: World, folder: RunFolder, precision: Precision
) -> Metrics:
    identity = identity_of(options, prepared, global_batch(options, prepared.hyperparameters, world))
    identities = world.gather(identity)
    for rank, theirs in enumerate(identities):
        if changes := differences(identities[0], theirs):
            raise InputError(f"Rank {rank} differs from rank 0: {changes}. Give every node the same flags and files.")
    model, fresh = build_model(prepared.spec, prepared.tensors, prepared.source, options)
    describe_weights(model, fresh, prepared.tensors, options)
    prepared.tensors.clear()
    if world.split:
        split_model(model, world.tensor)
        log.info(
            "Each layer is split among %d ranks; %d such group(s) read documents.", world.tensor.size, world.data.size
        )
    start = world.from_leader(lambda: find_start(folder, options, identity))
    if "metrics" in start:
        log.info("The run in %s has finished already. To train again, give --overwrite true.", folder.path)
        return start["metrics"]

    event_log = EventLog(folder.events if world.leads else None)
    run = Run(options, prepared.hyperparameters, model, world, folder, event_log, prepared.kept_labels)
    state = RunState(**start["state"]) if "state" in start else RunState(start["identity"], fresh)
    datasets, checkpoint = prepared.datasets, Path(start["checkpoint"]) if "checkpoint" in start else None
    run.event_log.note("start", state.step)  # before the dashboard, which replays the events up to this step
    with dashboard(options.dashboard if world.leads else None, folder, run.event_log):
        trainer = fit_model(run, datasets["train"], precision, state, datasets.get("dev"), checkpoint)

    if state.best_step not in (None, state.step):
        run.load_model(folder.best)
    evaluations = _score(run, datasets, state.step, {"dev": trainer.best} if trainer.best else {})
    if "dev" not in datasets and not options.fast_dev_run:
        check_on_training_set(run, datasets["train"])
    run.event_log.note("end", state.step, best_step=state.best_step or state.step)
    log.info("The best model, from step %d, is in %s.", state.best_step or state.step, folder.best)
    metrics = world.from_leader(lambda: _conclude(run, datasets, evaluations))
    world.from_leader(lambda: folder.finish(state.identity, metrics))
    return metrics


def _only_score(options: TrainOptions, prepared: Prepared, world: World, folder: RunFolder) -> Metrics:
    for flag, given in (("dashboard", options.dashboard), ("tensor_parallel_size", options.tensor_parallel_size > 1)):
        if given:
            log.warning("--%s has no effect without training.", flag)
    model = Model(prepared.spec)
    model.load_trained(prepared.tensors, prepared.source)
    if world.from_leader(folder.holds_training_run):
        folder = RunFolder(folder.path / "scored")
        log.info("The folder holds a training run, whose files stay as they are. Writing to %s.", folder.path)
        world.from_leader(lambda: check_writable(folder.path, "--checkpoints"))
    run = Run(options, prepared.hyperparameters, model, world, folder, EventLog(folder.events if world.leads else None))
    run.event_log.note("start", 0)
    evaluations = _score(run, prepared.datasets, 0, {})
    metrics = world.from_leader(lambda: _conclude(run, prepared.datasets, evaluations))
    world.from_leader(lambda: folder.write_metrics(metrics))
    return metrics


def _score(run: Run, datasets: dict[str, Dataset], step: int, known: dict[str, Evaluation]) -> dict[str, Evaluation]:
    """Score the model on dev and test, and write its answers."""
    evaluations: dict[str, Evaluation] = {}
    for stage in ("dev", "test"):
        answers_file = run.store.path / f"{stage}_predictions.jsonl"
        if stage in datasets:
            evaluation = known.get(stage) or run.evaluate(datasets[stage])
            evaluations[stage] = evaluation
            log.info("%s: %s", stage, in_words(evaluation.metrics))
            run.event_log.note("result", step, split=stage, **evaluation.metrics)
            if run.world.leads:
                write_answers(evaluation.answers, str(answers_file))
        elif run.world.leads and answers_file.exists():
            log.warning("%s is left from an earlier run, and is not this model's.", answers_file)
    return evaluations


def _conclude(run: Run, datasets: dict[str, Dataset], evaluations: dict[str, Evaluation]) -> Metrics:
    """The baselines, the report and the verdict. Returns what metrics.json holds."""
    if run.world.split:  # the report's mistakes are read by this rank alone
        whole = Model(run.model.spec)
        whole.load_trained(read_tensors(run.store.best / TENSOR_FILE), run.store.best)
        run = replace(run, model=whole)
    if run.options.train_set and "dev" in evaluations and not run.options.fast_dev_run:
        log.info("The dev set chose the best step and the thresholds, so its score is a little high.")
    return report_on(run, datasets, evaluations)
