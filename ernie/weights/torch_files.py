"""Reads what `torch.save` wrote, in its zip format and its older one, without PyTorch."""

import struct
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from ernie.weights.pickles import AllowListUnpickler, reporting_damage
from ernie.weights.tensor_files import Tensors, widen_bfloat16
from tokenization.errors import InputError

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_BFLOAT16_BITS = "<u2"
_STORAGE_TYPES = {
    **{"Double": "<f8", "Float": "<f4", "Half": "<f2", "BFloat16": _BFLOAT16_BITS, "Bool": "?"},
    **{"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1"},
}


class _Storage(NamedTuple):
    key: str
    dtype: str


class _View(NamedTuple):
    """A tensor is a strided view of a storage, whose bytes come after the pickle. Counts are in elements."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def read(self, buffer: bytes) -> np.ndarray:
        size = np.dtype(self.storage.dtype).itemsize
        strides = [stride * size for stride in self.strides]
        # The constructor checks that the view stays inside the buffer.
        values: np.ndarray = np.ndarray(self.shape, self.storage.dtype, buffer, self.offset * size, strides)
        return widen_bfloat16(values) if self.storage.dtype == _BFLOAT16_BITS else values


_ALLOWED: dict[str, object] = {
    "torch._utils._rebuild_tensor": lambda *fields: _View(*fields[:4]),
    "torch._utils._rebuild_tensor_v2": lambda *fields: _View(*fields[:4]),
    "torch._utils._rebuild_parameter": lambda view, *_gradient_settings: view,
    **{f"torch.{name}Storage": dtype for name, dtype in _STORAGE_TYPES.items()},
}


def read_torch_file(path: Path) -> Tensors:
    with reporting_damage(path), path.open("rb") as file:
        is_zip = file.read(2) == b"PK"
        file.seek(0)
        state, buffers = _read_zip(file, path) if is_zip else _read_legacy(file, path)
        if isinstance(state, dict):
            state = state.get("state_dict", state)
        entries = state.items() if isinstance(state, dict) else ()
        views = {str(name): view for name, view in entries if isinstance(view, _View)}
        if not views:
            raise InputError(f"{path}: holds no named tensors. Give a file with a model's state dict.")
        return {name: view.read(buffers[view.storage.key]) for name, view in views.items()}


def _read_state(file: IO[bytes], path: Path) -> tuple[Any, dict[str, _Storage]]:
    storages: dict[str, _Storage] = {}

    def note_storage(reference: tuple) -> _Storage:
        _kind, dtype, key, *_device_and_size = reference
        if dtype not in _STORAGE_TYPES.values():
            raise ValueError("a storage has an unknown type")
        return storages.setdefault(key, _Storage(key, dtype))

    return AllowListUnpickler(file, path, _ALLOWED, note_storage).load(), storages


def _read_zip(file: IO[bytes], path: Path) -> tuple[Any, dict[str, bytes]]:
    with zipfile.ZipFile(file) as archive:
        root = archive.namelist()[0].split("/")[0]
        with archive.open(f"{root}/data.pkl") as pickled:
            state, storages = _read_state(pickled, path)
        return state, {key: archive.read(f"{root}/data/{key}") for key in storages}


def _read_legacy(file: IO[bytes], path: Path) -> tuple[Any, dict[str, bytes]]:
    """Five pickles (magic number, version, system, state, storage keys), then each storage."""
    magic, _version, _system = (AllowListUnpickler(file, path).load() for _ in range(3))
    if magic != _LEGACY_MAGIC:
        raise ValueError("PyTorch did not write it")
    state, storages = _read_state(file, path)
    buffers = {}
    for key in AllowListUnpickler(file, path).load():
        (count,) = struct.unpack("<q", file.read(8))
        size = count * np.dtype(storages[key].dtype).itemsize
        buffers[key] = file.read(size)
        if len(buffers[key]) != size:
            raise EOFError("it ends inside a tensor")
    return state, buffers
