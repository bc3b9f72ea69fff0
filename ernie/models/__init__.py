"""Encoders as ordinary Paddle layers. Paddle is imported only when one is built."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ernie.models.config import EncoderConfig
from ernie.models.families import FAMILIES, family_of
from ernie.models.loading import Overrides, load_weights, read_config

if TYPE_CHECKING:
    from ernie.models.nn.encoder import Encoder

__all__ = ["FAMILIES", "EncoderConfig", "from_config", "from_pretrained"]


def from_config(config: EncoderConfig | str | Path) -> Encoder:
    """An encoder with random weights, in training mode. A string is whatever --ernie_config_path takes."""
    config = config if isinstance(config, EncoderConfig) else read_config(config)
    return family_of(config).build(config)


def from_pretrained(
    model: str | Path, memory_len: int | None = None, ernie_config_path: str | Path | None = None
) -> Encoder:
    """The encoder of whatever --model takes, in eval mode, on Paddle's current device."""
    from ernie.models.nn.layers import load_tensors, uninitialized

    weights = load_weights(model, Overrides(ernie_config_path))
    config, family = weights.config, family_of(weights.config)
    with uninitialized():
        encoder = family.build(config if memory_len is None else family.with_memory(config, memory_len, True))
    load_tensors(encoder, {name.removeprefix("encoder."): tensor for name, tensor in weights.tensors.items()}, model)
    encoder.cls_last = weights.settings.get("reading", {}).get("cls_last", family.cls_last)
    encoder.eval()
    return encoder
