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


class _NumberType:
    """Stands in for numpy.dtype, whose pickled state could declare raw bytes to be Python objects."""

    def __init__(self, code: str, *_options: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biuf":
            raise ValueError(f"an array holds {self.dtype}, not numbers")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: tuple) -> None:
        version, shape, number_type, is_fortran, values = state
        super().__setstate__((version, shape, number_type.dtype, is_fortran, values))


def _empty_array(*_placeholders: object) -> np.ndarray:
    return _Array(0)  # the pickle sets shape, type and values next


def _array_from_buffer(buffer: bytes, number_type: _NumberType, shape: tuple, order: Any) -> np.ndarray:
    return np.frombuffer(buffer, number_type.dtype).reshape(shape, order=order)


def _scalar(number_type: _NumberType, buffer: bytes) -> np.generic:
    return np.frombuffer(buffer, number_type.dtype)[0]


def _bytes_from_text(text: str, _encoding: str) -> bytes:
    return text.encode("latin1")  # how protocol 2 spells bytes


_ALLOWED: dict[str, object] = {
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": _bytes_from_text,
    "numpy.dtype": _NumberType,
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
