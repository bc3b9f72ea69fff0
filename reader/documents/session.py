"""What one command keeps of the files that it has read, for commands that pass over their data several times."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

MAX_KEPT_CHARACTERS = 50_000_000  # further files are read again in every pass


@dataclass
class Session:
    room: int = 0  # characters that may still be kept
    texts: dict[Hashable, str] = field(default_factory=dict)
    seconds: float = 0.0  # spent waiting for files

    def keep(self, key: Hashable, text: str) -> None:
        if len(text) <= self.room:
            self.texts[key] = text
            self.room -= len(text)


_current: ContextVar[Session | None] = ContextVar("session", default=None)


@contextmanager
def keeping_texts() -> Iterator[None]:
    """Within this, a file that has not changed is read once."""
    token = _current.set(Session(MAX_KEPT_CHARACTERS))
    try:
        yield
    finally:
        _current.reset(token)


def current_session() -> Session:
    """Outside `keeping_texts`, one that keeps nothing."""
    return _current.get() or Session()
