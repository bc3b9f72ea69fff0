"""Adapters, which turn a call in a released form into the present one. `aliases.CALLS` says where each applies.

An adapter is given the present function and then the caller's arguments, which may be in either form.
"""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from types import ModuleType
from typing import Any

Function = Callable[..., Any]


def adapt(module: ModuleType, name: str, adapter: Function) -> None:
    """`name` is a function, a `Class.method`, or a class, which stands for its constructor."""
    owner: Any = module
    if "." in name:
        class_name, name = name.split(".")
        owner = getattr(module, class_name)
    elif isinstance(found := getattr(module, name), type):
        owner, name = found, "__new__" if issubclass(found, tuple) else "__init__"
    present = getattr(owner, name)

    @wraps(present)
    def call(*arguments: Any, **named: Any) -> Any:
        return adapter(present, *arguments, **named)

    vars(call)["adapter"] = adapter
    setattr(owner, name, staticmethod(call) if name == "__new__" else call)


def renaming(**present_names: str) -> Function:
    def adapter(present: Function, /, *arguments: Any, **named: Any) -> Any:
        for released in present_names.keys() & named.keys():
            # It wins over the present name, which `dataclasses.replace` passes too, with the value to be replaced.
            named[present_names[released]] = named.pop(released)
        return present(*arguments, **named)

    return adapter


def _nn(module: str) -> Any:
    return import_module(f"ernie.models.nn.{module}")


def make_layer(present: Function, self: Any, config: Any, index: Any = None, *, depth: Any = None) -> None:
    """`depth` counted from 1. The layer keeps it, since a released call of `forward` does not give it."""
    index = index if depth is None else depth - 1
    present(self, config, index)
    self.depth = index + 1


def run_layer(
    present: Function,
    self: Any,
    hidden: Any,
    memory: Any,
    packed: Any = None,
    tables: Any = None,
    seed: Any = None,
    *,
    at: Any = None,
) -> Any:
    if tables is not None:
        at = _nn("encoder").Attending(packed, tables, _nn("layers").Dropout(seed, self.depth), self.depth - 1)
    return present(self, hidden, memory, at or packed)


def attend(
    present: Function,
    self: Any,
    query: Any,
    widths: Any,
    keys: Any,
    values: Any,
    packed: Any = None,
    tables: Any = None,
    dropout: Any = None,
    *,
    at: Any = None,
) -> Any:
    if tables is not None:
        at = _nn("encoder").Attending(packed, tables, dropout, self.depth - 1)
    return present(self, query, widths, keys, values, at or packed)


def run_encoder(present: Function, self: Any, *arguments: Any, **named: Any) -> Any:
    """An encoder used to be called with what `encode` takes."""
    if isinstance(arguments[0] if arguments else named.get("packed"), _nn("packing").Packed):
        return self.encode(*arguments, **named)
    return present(self, *arguments, **named)


def make_packed(present: Function, *arguments: Any, task_ids: Any = None, **named: Any) -> Any:
    if task_ids is not None:  # to ignore them would change the answers in silence
        raise TypeError("Packed takes no task_ids but None: the encoder reads a document under one task id.")
    return present(*arguments, **named)


def report_on(present: Function, run: Any, datasets: Any, evaluations: Any, comparisons: Any = None) -> Any:
    return present(run, datasets, evaluations)  # it makes the comparisons itself
