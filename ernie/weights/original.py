"""The original release's layout: a folder with one file per variable."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ernie.weights.configuration import Json
from ernie.weights.names import NameTable, Renaming, modules, rename
from ernie.weights.records import Tensors
from ernie.weights.tensor_files import damaged
from tokenization.errors import InputError

MARKER = "word_embedding"

_LAYER = r"encoder_layer_(\d+)"
_ATTENTION = rf"{_LAYER}_multi_head_att"
_BIASES = {"w": "content", "r": "position", "t": "task"}
_DENSE = {
    rf"{_ATTENTION}_(query|key|value|task|output)_fc": r"encoder.layers.\1.\2",
    rf"{_ATTENTION}_pos_fc": r"encoder.layers.\1.position",
    rf"{_LAYER}_ffn_fc_0": r"encoder.layers.\1.expand",
    rf"{_LAYER}_ffn_fc_1": r"encoder.layers.\1.contract",
    "pooled_fc": "head.pooler",
    "mask_lm_trans_fc": "head.masked_lm.transform",
    "multi_sent_sorted_fc": "head.reorder",
}
_NORMS = {
    "pre_encoder_emb": "encoder.embedding_norm",
    "pre_encoder_r_pos": "encoder.position_norm",
    "pre_encoder_r_task": "encoder.task_norm",
    rf"{_LAYER}_post_att": r"encoder.layers.\1.attention_norm",
    rf"{_LAYER}_post_ffn": r"encoder.layers.\1.output_norm",
    "mask_lm_trans": "head.masked_lm.norm",
}
NAMES = NameTable(
    renamed={
        "word_embedding": "encoder.words.weight",
        "pos_embedding": "encoder.positions.weight",
        "task_embedding": "encoder.tasks.weight",
        **modules(_DENSE, weight=r"\.w_0", bias=r"\.b_0"),
        **modules(_NORMS, weight="_layer_norm_scale", bias="_layer_norm_bias"),
        **{f"{_ATTENTION}_r_{x}_bias": rf"encoder.layers.\1.biases.{ours}" for x, ours in _BIASES.items()},
        **{f"encoder_r_{x}_bias": f"encoder.biases.{ours}" for x, ours in _BIASES.items()},
        **modules({"cls_out": "head.classifier", "cls_mrc_out": "head.span"}, weight="_w", bias="_b"),
        r"mask_lm_out_fc\.w_0": "head.masked_lm.decoder",
        r"mask_lm_out_fc\.b_0": "head.masked_lm.bias",
    },
    set_aside={
        r".*(_moment[12]_\d+|_beta[12]_pow_acc_\d+|\.master)": "optimizer state",
        r"@.*@|.*learning_rate.*|loss_scaling.*|num_(good|bad)_steps.*": "optimizer state",
        r"(.*\.)?tmp_\d+|need_cal_loss": "graph value",
        r"next_sent.*": "next-sentence head",
        "sent_embedding": "unused by ERNIE-Doc",
    },
    encoder_like=r"(pre_|post_)?encoder_.*",
)

_OTHER_FILES = (".json", ".txt", ".bpe", ".model", ".md", ".gz", ".zip")
_HEADER = struct.Struct("<IQIi")  # version, sequence-offset levels, tensor version, description length
_FLOAT_TYPES = {4: "<f2", 5: "<f4", 6: "<f8"}


def read(folder: Path, raw_config: Json) -> tuple[Tensors, Renaming]:
    if (folder / "pre_encoder_layer_norm_scale").exists():
        raise InputError(
            f"{folder}: these are static-graph weights of ERNIE 1.0 or 2.0, but only ERNIE-Doc is read in "
            "this layout. Give the model's name instead, such as ernie-1.0-base-zh or ernie-2.0-base-en."
        )
    names = [
        path.name
        for path in sorted(folder.iterdir())
        if path.is_file() and not path.name.startswith(".") and path.suffix not in _OTHER_FILES
    ]
    renaming = rename(names, NAMES, folder)
    return {ours: read_variable(folder / name) for ours, name in renaming.foreign_names.items()}, renaming


def read_variable(path: Path) -> np.ndarray:
    """A header, a protobuf message with the type and the dimensions, then the values."""
    with path.open("rb") as file:
        try:
            version, levels, tensor_version, length = _HEADER.unpack(file.read(_HEADER.size))
            if version or levels or tensor_version or not 0 < length < 256:
                raise ValueError("it is not a Paddle variable")
            _tag, type_code, *tagged_dimensions = _varints(file.read(length))
        except (struct.error, ValueError) as error:
            raise damaged(path, "its header cannot be read") from error
        if type_code not in _FLOAT_TYPES:
            raise damaged(path, "it does not hold floating-point numbers")
        shape, dtype = tagged_dimensions[1::2], np.dtype(_FLOAT_TYPES[type_code])
        expected, found = math.prod(shape) * dtype.itemsize, path.stat().st_size - file.tell()
        if found != expected:
            raise damaged(path, f"{found:,} bytes of values instead of {expected:,}")
        return np.fromfile(file, dtype).reshape(shape)


def _varints(message: bytes) -> Iterator[int]:
    value = shift = 0
    for byte in message:
        value |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield value
            value = shift = 0
