"""One `ernie train` command from end to end: prepare, start or continue, train, score the best model, report."""

import logging
from pathlib import Path
from typing import Any

from ernie.inference.writers import write_answers
from ernie.network import Network
from ernie.options import TrainOptions
from ernie.runtime import cpu_threads
from ernie.training.checkpoints import RunState
from ernie.training.dashboards import check_dashboard, dashboard
from ernie.training.datasets import Dataset
from ernie.training.evaluation import Evaluation, in_words
from ernie.training.loop import Run, Trainer, global_batch
from ernie.training.precision import Precision, half_precision
from ernie.training.preparation import Prepared, prepare
from ernie.training.progress import Journal
from ernie.training.reporting import report_on
from ernie.training.resume import find_start, identity_of, split_rule_for
from ernie.training.run_folder import RunFolder, differences
from ernie.training.world import World, join_world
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
    precision = Precision(half_precision(options, device), options)
    folder = RunFolder(options.checkpoints)
    prepared = prepare(options, world.from_leader(lambda: split_rule_for(folder, options)))
    world.from_leader(folder.claim)
    try:
        with folder.writing(folder.path):
            if "train" in prepared.datasets:
                return _fine_tune(options, prepared, world, folder, precision)
            return _only_score(options, prepared, world, folder)
    finally:
        folder.release()


def _fine_tune(
    options: TrainOptions, prepared: Prepared, world: World, folder: RunFolder, precision: Precision
) -> Metrics:
    identity = identity_of(options, prepared, global_batch(options, prepared.recipe, world))
    identities = world.gather(identity)
    for rank, theirs in enumerate(identities):
        if changes := differences(identities[0], theirs):
            raise InputError(f"Rank {rank} differs from rank 0: {changes}. Give every node the same flags and files.")
    network, fresh = _build_network(prepared, options)
    start = world.from_leader(lambda: find_start(folder, options, identity))
    if "metrics" in start:
        log.info("The run in %s has finished already. To train again, give --overwrite true.", folder.path)
        return start["metrics"]

    run = Run(options, prepared.recipe, network, world, folder, Journal(folder.events if world.leads else None))
    state = RunState(**start["state"]) if "state" in start else RunState(start["identity"], fresh)
    datasets = prepared.datasets
    trainer = Trainer(run, datasets["train"], datasets.get("dev"), state, precision)
    if "checkpoint" in start:
        log.info("Resuming from step %d (%s).", state.step, start["checkpoint"])
        trainer.restore(Path(start["checkpoint"]))
    _describe(run, trainer)
    run.journal.note("start", state.step)
    with dashboard(options.dashboard if world.leads else None, folder, run.journal):
        trainer.fit()

    if state.best_step not in (None, state.step):
        run.load_model(folder.best)
    evaluations = _score(run, datasets, state.step, {"dev": trainer.best} if trainer.best else {})
    run.journal.note("end", state.step, best_step=state.best_step or state.step)
    world.from_leader(lambda: report_on(run, datasets, evaluations))
    metrics = _metrics_of(evaluations)
    world.from_leader(lambda: folder.finish(state.identity, metrics))
    log.info("The best model, from step %d, is in %s.", state.best_step or state.step, folder.best)
    return metrics


def _only_score(options: TrainOptions, prepared: Prepared, world: World, folder: RunFolder) -> Metrics:
    if options.dashboard:
        log.warning("--dashboard has no effect without training.")
    network = Network(prepared.blueprint)
    network.load_trained(prepared.tensors, prepared.source)
    if world.from_leader(folder.holds_training_run):
        folder = RunFolder(folder.path / "scored")
        log.info("The folder holds a training run, whose files stay as they are. Writing to %s.", folder.path)
        world.from_leader(lambda: check_writable(folder.path, "--checkpoints"))
    run = Run(options, prepared.recipe, network, world, folder, Journal(folder.events if world.leads else None))
    run.journal.note("start", 0)
    evaluations = _score(run, prepared.datasets, 0, {})
    world.from_leader(lambda: report_on(run, prepared.datasets, evaluations))
    metrics = _metrics_of(evaluations)
    world.from_leader(lambda: folder.write_metrics(metrics))
    return metrics


def _build_network(prepared: Prepared, options: TrainOptions) -> tuple[Network, list[str]]:
    """The network at step 0, and the parameters that start fresh. It empties `prepared.tensors`."""
    network = Network(prepared.blueprint)
    network.encoder.recompute = options.use_recompute
    if options.classifier_dropout is not None:
        network.head_dropout = options.classifier_dropout
    fresh = network.load(prepared.tensors, prepared.source)
    network.initialize(fresh, options.random_seed)
    if prepared.tensors:
        unused = prepared.tensors.keys() - dict(network.named_parameters()).keys()
        log.info("New: %s. Not used: %s.", _brief(fresh), _brief(sorted(unused)))
    prepared.tensors.clear()
    return network, fresh


def _brief(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "") or "nothing"


def _describe(run: Run, trainer: Trainer) -> None:
    options, recipe, blueprint = run.options, run.recipe, run.network.blueprint
    reading = blueprint.reading
    room = reading.max_seq_len - 2
    placing = f"overlapping by {min(reading.overlap, room // 2)}" if reading.overlap else "without overlap"
    log.info(
        "Reading segments of up to %d positions, %s, with %s.",
        reading.max_seq_len,
        f"{min(reading.doc_stride, room)} tokens apart" if reading.doc_stride else placing,
        f"a memory of {blueprint.config.memory_len}" if blueprint.config.memory_len else "no memory",
    )
    log.info(
        "Training for %d epoch(s): %d %ssteps of %d %s at a peak rate of %g, with layer decay %g.",
        trainer.plan.epoch(trainer.total - 1) + 1,
        trainer.total,
        "stratified " if trainer.plan.stratified else "",
        global_batch(options, recipe, run.world),
        "tokens" if options.in_tokens else "documents",
        recipe.learning_rate,
        recipe.layer_decay_ratio,
    )


def _score(run: Run, datasets: dict[str, Dataset], step: int, known: dict[str, Evaluation]) -> dict[str, Evaluation]:
    """Score the network on dev and test, and write its answers."""
    evaluations: dict[str, Evaluation] = {}
    for stage in ("dev", "test"):
        answers_file = run.folder.path / f"{stage}_predictions.jsonl"
        if stage in datasets:
            evaluation = known.get(stage) or run.evaluate(datasets[stage])
            evaluations[stage] = evaluation
            log.info("%s: %s", stage, in_words(evaluation.metrics))
            run.journal.note("result", step, split=stage, **evaluation.metrics)
            if run.world.leads:
                write_answers(evaluation.answers, str(answers_file))
        elif run.world.leads and answers_file.exists():
            log.warning("%s is left from an earlier run, and is not this model's.", answers_file)
    return evaluations


def _metrics_of(evaluations: dict[str, Evaluation]) -> Metrics:
    return {stage: evaluation.metrics for stage, evaluation in evaluations.items()}
