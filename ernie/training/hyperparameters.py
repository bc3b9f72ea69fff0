"""How long and how fast a run learns: the flags, and where they are silent, the defaults for these weights."""

import logging
import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple

from ernie.models.families import family_of
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks import Task
from ernie.tasks.spec import keeps_original_defaults
from ernie.tasks.whole_text import WholeTextTask

log = logging.getLogger(__name__)

# A run keeps the defaults that it began with. Version 1 has random heads, and the cyclic order of `reader.plan`.
# Before version 3, no tokenizer split symbols off words, and the recipes used float32.
DEFAULTS_VERSION = 3


class Began(NamedTuple):
    """How the run that a command continues began."""

    version: int = DEFAULTS_VERSION
    head_init: str | None = None  # only for --init_checkpoint, whose weights no longer show that the head was new


NEW_RUN = Began()


@dataclass(frozen=True)
class Hyperparameters:
    epoch: int
    batch_size: int
    learning_rate: float
    layer_decay_ratio: float
    stratify: bool
    head_rate_ratio: float = 10.0
    head_init: str = "random"
    version: int = DEFAULTS_VERSION


ORIGINAL = Hyperparameters(epoch=3, batch_size=32, learning_rate=5e-5, layer_decay_ratio=0.8, stratify=False)
# Chosen with MiniLM by dev AUC on 400 long film reviews, where overlap and memory did not help.
MEASURED = Hyperparameters(epoch=1, batch_size=8, learning_rate=2e-4, layer_decay_ratio=1.0, stratify=True)
MEASURED_WIDTH = 384  # MiniLM's. Wider encoders diverge at lower rates, so theirs shrinks in proportion
LORA_RATE = 5  # adapters start at nothing, and need a higher learning rate than whole weights
LEAST_DOCUMENTS, MOST_EPOCHS = 800, 4  # a small file is read again, up to 100 steps: the first 20 hardly lower the loss
# A fitted head needs less of the encoder, and few documents can teach it less.
MANY_PER_CLASS, LEAST_RATE_SHARE = 128, 0.25  # with fewer, the learning rate falls as the root of their number
FEW_PER_CLASS, FEW_EPOCHS = 32, 2
SPARSE_DOCUMENTS, SPARSE_EPOCHS, SPARSE_HEAD_RATE_RATIO = 1500, 12, 25.0  # where few tokens of a document are labelled


def hyperparameters_for(
    weights: Weights,
    options: TrainOptions,
    segment_length: int,
    documents: int,
    task: Task | None = None,
    head_init: str = "random",
    version: int = DEFAULTS_VERSION,
) -> Hyperparameters:
    if family_of(weights.config).keeps_release_defaults:
        hyperparameters = replace(ORIGINAL, head_rate_ratio=1.0)
    elif keeps_original_defaults(weights):
        hyperparameters = ORIGINAL
    else:
        narrowing = min(1.0, MEASURED_WIDTH / weights.config.hidden_size)
        epochs = min(MOST_EPOCHS, math.ceil(LEAST_DOCUMENTS / max(documents, 1)))
        hyperparameters = replace(MEASURED, epoch=epochs, learning_rate=MEASURED.learning_rate * narrowing)
        if head_init == "probe" and isinstance(task, WholeTextTask) and task.labels_one_text:
            hyperparameters = _after_probe(hyperparameters, documents / max(2, len(task.label_names)))
    if task and task.has_sparse_labels and not family_of(weights.config).keeps_release_defaults:
        epochs = min(SPARSE_EPOCHS, math.ceil(SPARSE_DOCUMENTS / max(documents, 1)))
        hyperparameters = replace(hyperparameters, epoch=epochs, batch_size=1, head_rate_ratio=SPARSE_HEAD_RATE_RATIO)
    if options.lora_rank:
        hyperparameters = replace(
            hyperparameters,
            learning_rate=hyperparameters.learning_rate * LORA_RATE,
            head_rate_ratio=max(1.0, hyperparameters.head_rate_ratio / LORA_RATE),
        )
    if options.in_tokens:
        hyperparameters = replace(hyperparameters, batch_size=hyperparameters.batch_size * segment_length)
    given: dict[str, Any] = {one.name: getattr(options, one.name, None) for one in fields(Hyperparameters)}
    given = {name: value for name, value in given.items() if value is not None}
    return replace(replace(hyperparameters, **given), head_init=head_init, version=version)


def _after_probe(usual: Hyperparameters, per_class: float) -> Hyperparameters:
    share = min(1.0, max(LEAST_RATE_SHARE, math.sqrt(per_class / MANY_PER_CLASS)))
    epochs = max(usual.epoch, FEW_EPOCHS if per_class < FEW_PER_CLASS else 1)
    return replace(usual, epoch=epochs, learning_rate=usual.learning_rate * share)


def head_init_for(weights: Weights, options: TrainOptions, task: Task, head_is_new: bool, began: Began) -> str:
    if began.head_init:
        if options.head_init not in (None, began.head_init):
            log.warning("--head_init has no effect: the checkpoint's head goes on learning.")
        return began.head_init
    if not (head_is_new and isinstance(task, WholeTextTask)):
        if options.head_init:
            log.warning("--head_init has no effect: it is for a new head of classification, multi_label or regression.")
        return "random"
    suits = began.version > 1 and weights.tensors and not family_of(weights.config).keeps_release_defaults
    return options.head_init or ("probe" if suits else "random")


def learning_settings(options: TrainOptions, hyperparameters: Hyperparameters) -> dict[str, Any]:
    """The values that decide what a run learns, by flag. Of the batch size, only the global batch does."""
    settings = {name: value for name, value in asdict(hyperparameters).items() if name not in ("batch_size", "version")}
    return settings | {one.name: getattr(options, one.name) for one in fields(options) if "setting" in one.metadata}
