"""Checks that tensors fit a configuration."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ernie.models.config import EncoderConfig, Shape
from ernie.models.families import encoder_shapes, family_of
from ernie.models.loading.records import Tensors
from ernie.weights.names import listing
from tokenization.errors import InputError


def check_shapes(tensors: Tensors, shapes: Mapping[str, Shape], place: Path, foreign_names: Mapping[str, str]) -> None:
    if missing := shapes.keys() - tensors.keys():
        raise InputError(
            f"{place}: the weights lack {listing(missing)}. Copy or download all of them again, "
            "and check that the configuration belongs to them."
        )
    for name, shape in shapes.items():
        if tensors[name].shape != shape:
            raise InputError(
                f"{place}: {foreign_names.get(name, name)} has shape {list(tensors[name].shape)}, but the "
                f"configuration implies {list(shape)}. Use the configuration that belongs to these weights."
            )


def check_foreign(tensors: Tensors, config: EncoderConfig, place: Path, foreign_names: Mapping[str, str]) -> None:
    """The encoder is there, whole and with nothing extra, and so is each head that is there at all."""
    shapes = encoder_shapes(config) | _head_shapes(tensors, config)
    check_shapes(tensors, shapes, place, foreign_names)
    if extra := tensors.keys() - shapes.keys():
        raise InputError(
            f"{place}: the configuration ({config.num_hidden_layers} layers) has no place for "
            f"{listing(foreign_names.get(name, name) for name in extra)}. "
            "Use the configuration that belongs to these weights."
        )
    for name, tensor in tensors.items():
        if tensor.dtype.kind != "f":
            raise InputError(
                f"{place}: {foreign_names.get(name, name)} holds {tensor.dtype}. Use weights that are not quantized."
            )
        if not np.isfinite(tensor).all():
            raise InputError(
                f"{place}: {foreign_names.get(name, name)} holds NaN or infinity, so its training diverged or the "
                "file is damaged. Use another checkpoint."
            )


def _head_shapes(tensors: Tensors, config: EncoderConfig) -> dict[str, Shape]:
    width = config.hidden_size
    heads = {name.split(".")[1] for name in tensors if name.startswith("head.")}
    if "classifier" in heads or (family_of(config).pooling == "pooler" and "span" not in heads):
        heads.add("pooler")

    shapes: dict[str, Shape] = {}
    for head in heads - {"masked_lm"}:
        weight = tensors.get(f"head.{head}.weight")
        stored_outputs = weight.shape[-1] if weight is not None and weight.ndim else 0
        outputs = {"pooler": width, "span": 2}.get(head, stored_outputs)
        shapes |= {f"head.{head}.weight": (width, outputs), f"head.{head}.bias": (outputs,)}
    if "masked_lm" in heads:
        parts: dict[str, Shape] = dict.fromkeys(("transform.bias", "norm.weight", "norm.bias"), (config.word_size,))
        parts |= {"transform.weight": (width, config.word_size), "bias": (config.vocab_size,)}
        if "head.masked_lm.decoder" in tensors:
            parts["decoder"] = (config.word_size, config.vocab_size)
        shapes |= {f"head.masked_lm.{part}": shape for part, shape in parts.items()}
    return shapes
