"""Native objects in a process that forks, as under `multiprocessing` or `gunicorn --preload`."""

import ctypes
import os
from collections.abc import Callable
from typing import Generic, TypeVar
from weakref import WeakSet

Native = TypeVar("Native")


class PerProcess(Generic[Native]):
    """An object that owns threads. A fork copies no threads, so a child opens its own when it first needs one."""

    def __init__(self, opened: Native, reopen: Callable[[], Native]) -> None:
        self._opened: Native | None = opened
        self._reopen = reopen
        _instances.add(self)

    def get(self) -> Native:
        if self._opened is None:
            self._opened = self._reopen()
        return self._opened

    def _disown(self) -> None:
        """The parent's object must never be freed here, even at exit: its destructor would join the missing threads."""
        if self._opened is not None:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._opened))
            self._opened = None


_instances: WeakSet[PerProcess] = WeakSet()


def in_forked_child(reset: Callable[[], object]) -> None:
    """Have `reset` called in every child that is forked from now on. Windows cannot fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=reset)


def _disown_all() -> None:
    for instance in _instances:
        instance._disown()


in_forked_child(_disown_all)
