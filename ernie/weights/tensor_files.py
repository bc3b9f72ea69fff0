"""Safetensors files, and what the readers of all tensor files share."""

import errno
import os
import re
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from tokenization.errors import InputError

Tensors = dict[str, np.ndarray]

_NUMPY_TYPES = {
    **{"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "BOOL": "?"},
    **{"I64": "<i8", "I32": "<i4", "I16": "<i2", "I8": "i1", "U8": "u1"},
}


def damaged(path: Path, cause: object) -> InputError:
    """The one message for a file that cannot be read to its end."""
    with path.open("rb") as file:
        if file.read(24).startswith(b"version https://git-lfs"):
            return InputError(f"{path}: this is a Git LFS pointer, not the weights. Run `git lfs pull`.")
    return InputError(f"{path}: the file is truncated or damaged ({cause}). Download or copy it again.")


def widen_bfloat16(bits: np.ndarray) -> np.ndarray:
    """NumPy has no bfloat16, but one is the upper half of a float32."""
    return (bits.astype(np.uint32) << np.uint32(16)).view(np.float32)


def read_tensors(path: Path) -> Tensors:
    """Every tensor of a safetensors file in its stored type, except that bfloat16 becomes float32."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file. Copy the whole folder that it belongs to.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            names = file.keys()
            stored_types = {file.get_slice(name).get_dtype() for name in names}
            if unknown := stored_types - _NUMPY_TYPES.keys():
                raise InputError(
                    f"{path}: tensors of type {', '.join(sorted(unknown))} are not supported. "
                    "Use float32, float16 or bfloat16 weights."
                )
            if "BF16" not in stored_types:
                return {name: file.get_tensor(name) for name in names}
        tensors = {}
        for name, stored in safetensors.deserialize(path.read_bytes()):
            values = np.frombuffer(stored["data"], _NUMPY_TYPES[stored["dtype"]]).reshape(stored["shape"])
            tensors[name] = widen_bfloat16(values) if stored["dtype"] == "BF16" else values
        return tensors
    except safetensors.SafetensorError as error:
        raise damaged(path, error) from error


def write_tensors(path: Path, tensors: Tensors) -> None:
    """Write a safetensors file. A failed write raises OSError."""
    path = Path(path)
    # The library writes a strided array's buffer as it lies, and makes its files private to their owner.
    contiguous = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    path.touch()
    ordinary_mode = path.stat().st_mode
    try:
        safetensors.numpy.save_file(contiguous, path)
    except safetensors.SafetensorError as error:
        path.unlink(missing_ok=True)
        if code := re.search(r"(?:os error|code:) (\d+)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(path)) from error
        raise OSError(errno.EIO, str(error), str(path)) from error
    if path.stat().st_mode != ordinary_mode:
        path.chmod(ordinary_mode)
