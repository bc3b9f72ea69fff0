"""Settles on one configuration, given the weights' own, the flags and the tensors."""

import logging
from dataclasses import asdict
from pathlib import Path

from ernie.models.config import EncoderConfig
from ernie.models.families import family_of
from ernie.models.loading.configuration import read_config
from ernie.models.loading.records import Overrides, Tensors
from ernie.weights.json_files import RELEASED_CONFIGS, named_config
from ernie.weights.published import PUBLISHED
from tokenization.errors import InputError

logger = logging.getLogger(__name__)

_SHAPE_KEYS = (
    *("architecture", "vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads"),
    *("intermediate_size", "max_position_embeddings", "task_type_vocab_size", "type_vocab_size"),
)
_TAKEN_FROM_TENSORS = ("rel_pos_params_sharing", "position_rows", "padded_length")


def released_config(tensors: Tensors, place: object, file_name: str = "") -> Path:
    """The configuration of the published model that has this file's name, or else these shapes."""
    for model in PUBLISHED.values():
        if any(urls[-1].endswith(f"/{file_name}") for urls in model.addresses):
            return named_config(model.config)
    configs = {path: read_config(path) for path in map(named_config, RELEASED_CONFIGS)}
    fitting = [path for path, config in configs.items() if family_of(config).matches(config, tensors)]
    if not fitting:
        raise InputError(
            f"{place}: the weights come without a configuration and are not a released ERNIE or ERNIE-Doc model. "
            "Put config.json or ernie_config.json beside them, or give --ernie_config_path."
        )
    return fitting[0]


def check_given_config(own: EncoderConfig, place: object, overrides: Overrides) -> None:
    """Weights keep their own configuration. A given one may repeat it, but not contradict its shape."""
    if not overrides.ernie_config_path:
        return
    flag = f"--ernie_config_path {overrides.ernie_config_path}"
    kept, given = asdict(own), asdict(read_config(overrides.ernie_config_path))
    differing = [key for key in kept if kept[key] != given[key] and key not in _TAKEN_FROM_TENSORS]
    for key in differing:
        if key in _SHAPE_KEYS:
            raise InputError(
                f"{flag}: {key} is {given[key]}, but {place} brings its own configuration, with {kept[key]}. "
                "Leave the flag out."
            )
    if differing:
        changes = ", ".join(f"{key} {kept[key]} (not {given[key]})" for key in differing)
        logger.warning("%s: %s brings its own configuration and keeps %s", flag, place, changes)


def check_sharing(config: EncoderConfig, place: object, overrides: Overrides) -> None:
    if overrides.rel_pos_params_sharing not in (None, config.rel_pos_params_sharing):
        has = "shares its" if config.rel_pos_params_sharing else "has no shared"
        raise InputError(
            f"--rel_pos_params_sharing {str(overrides.rel_pos_params_sharing).lower()}: "
            f"{place} {has} relative-attention biases. Leave the flag out."
        )
