"""The original release's layout: a folder with one file per variable."""

import math
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ernie.weights.tensor_files import damaged
from tokenization.errors import InputError

MARKER = "word_embedding"

_OTHER_FILES = (".json", ".txt", ".bpe", ".model", ".md", ".gz", ".zip")
_HEADER = struct.Struct("<IQIi")  # version, sequence-offset levels, tensor version, description length
_FLOAT_TYPES = {4: "<f2", 5: "<f4", 6: "<f8"}


def variable_files(folder: Path) -> dict[str, Path]:
    if (folder / "pre_encoder_layer_norm_scale").exists():
        raise InputError(
            f"{folder}: these are static-graph weights of ERNIE 1.0 or 2.0, but only ERNIE-Doc is read in "
            "this layout. Give the model's name instead, such as ernie-1.0-base-zh or ernie-2.0-base-en."
        )
    return {
        path.name: path
        for path in sorted(folder.iterdir())
        if path.is_file() and not path.name.startswith(".") and path.suffix not in _OTHER_FILES
    }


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
