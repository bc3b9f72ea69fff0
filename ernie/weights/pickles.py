"""Reads pickled NumPy arrays without running anything that the file names."""

import pickle
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ernie.weights.tensor_files import damaged
from tokenization.errors import InputError


def _number_type(code: str, *_options: object) -> np.dtype:
    dtype = np.dtype(code, copy=True)
    if dtype.kind not in "biuf":
        raise ValueError(f"an array holds {dtype}, not numbers")
    return dtype


def _empty_array(*_placeholders: object) -> np.ndarray:
    return np.empty(0)  # the pickle sets shape, type and values next


def _array_from_buffer(buffer: bytes, dtype: np.dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(buffer, dtype).reshape(shape, order=order)


def _scalar(dtype: np.dtype, buffer: bytes) -> np.generic:
    return np.frombuffer(buffer, dtype)[0]


def _bytes_from_text(text: str, _encoding: str) -> bytes:
    return text.encode("latin1")  # how protocol 2 spells bytes


_ALLOWED: dict[str, object] = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": _bytes_from_text,
    "numpy.dtype": _number_type,
    "numpy.ndarray": None,  # only ever an argument of _reconstruct, so it need not be callable
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _array_from_buffer,
}


class AllowListUnpickler(pickle.Unpickler):
    """Builds plain containers, arrays of numbers and `also_allowed`; refuses every other global."""

    def __init__(
        self,
        file: IO[bytes],
        path: Path,
        also_allowed: Mapping[str, object] | None = None,
        load_reference: Callable[[Any], object] | None = None,
    ) -> None:
        super().__init__(file, encoding="latin1")
        self._path = path
        self._allowed = {**_ALLOWED, **(also_allowed or {})}
        self._load_reference = load_reference

    def find_class(self, module: str, name: str) -> Any:
        full_name = f"{module}.{name}".replace("numpy._core.", "numpy.core.")  # NumPy 2 renamed the module
        if full_name not in self._allowed:
            raise InputError(
                f"{self._path}: refused, because it names {module}.{name}, which is not part of a tensor "
                "and could run code. Use a file that holds only the model's state dict, or safetensors."
            )
        return self._allowed[full_name]

    def persistent_load(self, reference: Any) -> object:
        if self._load_reference is None:
            raise pickle.UnpicklingError("it refers to data outside the pickle")
        return self._load_reference(reference)


@contextmanager
def reporting_damage(path: Path) -> Iterator[None]:
    """A broken pickle can raise nearly any exception; turn them all into one message."""
    try:
        yield
    except (InputError, PermissionError):
        raise
    except Exception as error:
        raise damaged(path, str(error) or type(error).__name__) from error
