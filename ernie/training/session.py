"""One `ernie train` command from end to end: prepare, start or continue, train, score the best model, report."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from ernie.inference.writers import write_answers
from ernie.linear.comparison import announce
from ernie.models.loading.folder import TENSOR_FILE
from ernie.models.nn.layers import stored_parameters
from ernie.models.nn.model import Model
from ernie.models.nn.tuning import add_adapters, freeze
from ernie.options import TrainOptions
from ernie.runtime import cpu_threads
from ernie.tasks.labelling import LabellingTask
from ernie.training.baselines import check_on_training_set, compare_with_baselines
from ernie.training.checkpoints import RunState
from ernie.training.dashboards import check_dashboard, dashboard
from ernie.training.datasets import Dataset
from ernie.training.evaluation import Evaluation, in_words
from ernie.training.hyperparameters import Began
from ernie.training.loop import Run, Trainer, global_batch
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
    precision = Precision(half_precision(options, device), options, on_cpu=device == "cpu")
    folder = RunFolder(options.checkpoints)
    began = Began(*world.from_leader(lambda: how_it_began(folder, options)))
    prepared = prepare(options, world.from_leader(lambda: split_rule_for(folder, options)), began)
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


def _fine_tune(
    options: TrainOptions, prepared: Prepared, world: World, folder: RunFolder, precision: Precision
) -> Metrics:
    identity = identity_of(options, prepared, global_batch(options, prepared.hyperparameters, world))
    identities = world.gather(identity)
    for rank, theirs in enumerate(identities):
        if changes := differences(identities[0], theirs):
            raise InputError(f"Rank {rank} differs from rank 0: {changes}. Give every node the same flags and files.")
    model, fresh = _build_model(prepared, options)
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
    datasets = prepared.datasets
    trainer = Trainer(run, datasets["train"], datasets.get("dev"), state, precision)
    if "checkpoint" in start:
        log.info("Resuming from step %d (%s).", state.step, start["checkpoint"])
        trainer.restore(Path(start["checkpoint"]))
    _describe(run, trainer)
    run.event_log.note("start", state.step)
    with dashboard(options.dashboard if world.leads else None, folder, run.event_log):
        trainer.fit()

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


def _build_model(prepared: Prepared, options: TrainOptions) -> tuple[Model, list[str]]:
    """The model at step 0, and the parameters that start fresh. It empties `prepared.tensors`."""
    model = Model(prepared.spec)
    model.encoder.recompute = options.use_recompute
    if options.classifier_dropout is not None:
        model.head_dropout = options.classifier_dropout
    if options.freeze_layers is not None:
        everything = options.freeze_layers.lower() == "all"
        freeze(model.encoder, prepared.spec.config.num_hidden_layers if everything else int(options.freeze_layers))
    if options.lora_rank:
        add_adapters(model.encoder, options.lora_rank)
    fresh = model.load(prepared.tensors, prepared.source)
    model.initialize(fresh, options.random_seed)
    if prepared.tensors:
        unused = prepared.tensors.keys() - stored_parameters(model).keys()
        log.info("New: %s. Not used: %s.", _brief(fresh), _brief(sorted(unused)))
    prepared.tensors.clear()
    if options.freeze_layers is not None or options.lora_rank:
        sizes = [(math.prod(value.shape), value.stop_gradient) for value in model.parameters()]
        learning, total = sum(size for size, frozen in sizes if not frozen), sum(size for size, _ in sizes)
        log.info("Learning %s of %s values.", f"{learning:,}", f"{total:,}")
    return model, fresh


def _brief(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "") or "nothing"


def _describe(run: Run, trainer: Trainer) -> None:
    options, hyperparameters, spec = run.options, run.hyperparameters, run.model.spec
    reading = spec.reading
    room = spec.segmenter.room()
    placing = f"overlapping by {min(reading.overlap, room // 2)}" if reading.overlap else "without overlap"
    log.info(
        "Reading segments of up to %d positions, %s, with %s.",
        reading.max_seq_len,
        f"{min(reading.doc_stride, room)} tokens apart" if reading.doc_stride else placing,
        f"a memory of {spec.config.memory_len}" if spec.config.memory_len else "no memory",
    )
    log.info(
        "Training for %d epoch(s): %d %ssteps of %d %s at a peak rate of %g, with layer decay %g.",
        trainer.plan.epoch(trainer.total - 1) + 1,
        trainer.total,
        "stratified " if trainer.plan.stratified else "",
        global_batch(options, hyperparameters, run.world),
        "tokens" if options.in_tokens else "documents",
        hyperparameters.learning_rate,
        hyperparameters.layer_decay_ratio,
    )


def _score(run: Run, datasets: dict[str, Dataset], step: int, known: dict[str, Evaluation]) -> dict[str, Evaluation]:
    """Score the model on dev and test, and write its answers."""
    evaluations: dict[str, Evaluation] = {}
    for stage in ("dev", "test"):
        answers_file = run.folder.path / f"{stage}_predictions.jsonl"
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
        whole.load_trained(read_tensors(run.folder.best / TENSOR_FILE), run.folder.best)
        run = replace(run, model=whole)
    comparisons = compare_with_baselines(run.model.spec.task, datasets, evaluations, run.options)
    report_on(run, datasets, evaluations, comparisons)
    if isinstance(task := run.model.spec.task, LabellingTask):
        task.announce_acceptance()
    for stage, comparison in {} if run.options.fast_dev_run else comparisons.items():
        announce(stage, comparison)
    metrics = {stage: evaluation.metrics for stage, evaluation in evaluations.items()}
    return metrics | ({"baselines": comparisons} if comparisons else {})
