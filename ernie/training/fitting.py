"""The one way into the trainer, for `ernie train`, the fine-tuning learner of `ernie auto`, and the benchmarks."""

import logging
import math
from pathlib import Path

from ernie.models.nn.layers import stored_parameters
from ernie.models.nn.model import Model
from ernie.models.nn.tuning import add_adapters, freeze
from ernie.options import TrainOptions
from ernie.tasks.spec import ModelSpec
from ernie.training.checkpoints import RunState
from ernie.training.datasets import Dataset
from ernie.training.loop import Run, Trainer, global_batch
from ernie.training.precision import Precision
from ernie.weights.tensor_files import Tensors

log = logging.getLogger(__name__)


def build_model(spec: ModelSpec, tensors: Tensors, source: str, options: TrainOptions) -> tuple[Model, list[str]]:
    """The model at step 0, and the names of the parameters that `tensors` did not supply."""
    model = Model(spec)
    model.encoder.recompute = options.use_recompute
    if options.classifier_dropout is not None:
        model.head_dropout = options.classifier_dropout
    if options.freeze_layers is not None:
        everything = options.freeze_layers.lower() == "all"
        freeze(model.encoder, spec.config.num_hidden_layers if everything else int(options.freeze_layers))
    if options.lora_rank:
        add_adapters(model.encoder, options.lora_rank)
    fresh = model.load(tensors, source)
    model.initialize(fresh, options.random_seed)
    return model, fresh


def fit_model(
    run: Run,
    train: Dataset,
    precision: Precision,
    start: RunState | list[str],
    dev: Dataset | None = None,
    checkpoint: Path | None = None,
) -> Trainer:
    """Trains `run.model`, and returns the trainer for what it knows of the best step.

    `start` is the state of a stored run, or the fresh parameters of a new model. A run without a folder stores nothing
    and leaves signals alone, so that its caller can score and store the model.
    """
    trainer = Trainer(run, train, dev, start if isinstance(start, RunState) else RunState({}, start), precision)
    if checkpoint:
        log.info("Resuming from step %d (%s).", trainer.state.step, checkpoint)
        trainer.restore(checkpoint)
    if run.folder is None:
        trainer.take_steps()
    else:
        _describe(run, trainer)
        trainer.fit()
    return trainer


def describe_weights(model: Model, fresh: list[str], tensors: Tensors, options: TrainOptions) -> None:
    if tensors:
        unused = tensors.keys() - stored_parameters(model).keys()
        log.info("New: %s. Not used: %s.", _brief(fresh), _brief(sorted(unused)))
    if options.freeze_layers is not None or options.lora_rank:
        sizes = [(math.prod(value.shape), value.stop_gradient) for value in model.parameters()]
        learning, total = sum(size for size, frozen in sizes if not frozen), sum(size for size, _ in sizes)
        log.info("Learning %s of %s values.", f"{learning:,}", f"{total:,}")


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
