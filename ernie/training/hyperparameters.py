"""How long and how fast a run learns: the flags, and where they are silent, the defaults for these weights."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from ernie.models.families import family_of
from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks.spec import keeps_original_defaults

# A run keeps the defaults that it began with. Version 1 has the cyclic order of `reader.plan`.
DEFAULTS_VERSION = 2


@dataclass(frozen=True)
class Hyperparameters:
    epoch: int
    batch_size: int
    learning_rate: float
    layer_decay_ratio: float
    stratify: bool
    head_rate_ratio: float = 10.0
    version: int = DEFAULTS_VERSION


ORIGINAL = Hyperparameters(epoch=3, batch_size=32, learning_rate=5e-5, layer_decay_ratio=0.8, stratify=False)
# docs/results.md has the measurements.
MEASURED = Hyperparameters(epoch=1, batch_size=8, learning_rate=2e-4, layer_decay_ratio=1.0, stratify=True)
MEASURED_WIDTH = 384  # MiniLM's. Wider encoders diverge at lower rates, so theirs shrinks in proportion
LORA_RATE = 5  # adapters start at nothing, and need a higher learning rate than whole weights
LEAST_DOCUMENTS, MOST_EPOCHS = 800, 4  # a small file is read again, up to 100 steps: the first 20 hardly lower the loss


def hyperparameters_for(
    weights: Weights, options: TrainOptions, segment_length: int, documents: int, version: int = DEFAULTS_VERSION
) -> Hyperparameters:
    if family_of(weights.config).keeps_release_defaults:
        hyperparameters = replace(ORIGINAL, head_rate_ratio=1.0)
    elif keeps_original_defaults(weights):
        hyperparameters = ORIGINAL
    else:
        narrowing = min(1.0, MEASURED_WIDTH / weights.config.hidden_size)
        epochs = min(MOST_EPOCHS, math.ceil(LEAST_DOCUMENTS / max(documents, 1)))
        hyperparameters = replace(MEASURED, epoch=epochs, learning_rate=MEASURED.learning_rate * narrowing)
    if options.lora_rank:
        hyperparameters = replace(
            hyperparameters,
            learning_rate=hyperparameters.learning_rate * LORA_RATE,
            head_rate_ratio=max(1.0, hyperparameters.head_rate_ratio / LORA_RATE),
        )
    if options.in_tokens:
        hyperparameters = replace(hyperparameters, batch_size=hyperparameters.batch_size * segment_length)
    given = {one.name: getattr(options, one.name) for one in fields(Hyperparameters) if one.name != "version"}
    given = {name: value for name, value in given.items() if value is not None}
    return replace(hyperparameters, **given, version=version)


def learning_settings(options: TrainOptions, hyperparameters: Hyperparameters) -> dict[str, Any]:
    """The values that decide what a run learns, by flag. Of the batch size, only the global batch does."""
    settings = {name: value for name, value in asdict(hyperparameters).items() if name not in ("batch_size", "version")}
    return settings | {one.name: getattr(options, one.name) for one in fields(options) if "setting" in one.metadata}
