"""The files under a folder, at any depth."""

import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_HIDDEN = (".", "__MACOSX", "~$")  # Word keeps a file named ~$... beside one that is open


class Entry(NamedTuple):
    name: str  # relative to the folder, with / between its parts
    kind: str  # "file"; "closed", a folder that cannot be listed; "repeat", a link to a folder that is read; "other"


def walk(root: Path) -> Iterator[Entry]:
    """The nearest come first. Links to folders are followed last, and no folder is entered twice."""
    seen = set(root.resolve().parents)  # a link to one of these leads back here
    folders, links = deque([""]), deque[str]()
    while folders or links:
        prefix = (folders or links).popleft()
        if (real := (root / prefix).resolve()) in seen:
            yield Entry(prefix.rstrip("/"), "repeat")
            continue
        seen.add(real)
        try:
            with os.scandir(real) as entries:
                found = [(entry.name, _kind(entry)) for entry in entries if not entry.name.startswith(_HIDDEN)]
        except OSError:
            if not prefix:
                raise
            yield Entry(prefix.rstrip("/"), "closed")
            continue
        for name, kind in sorted(found):
            if kind in ("folder", "link"):
                (folders if kind == "folder" else links).append(f"{prefix}{name}/")
            else:
                yield Entry(prefix + name, kind)


def _kind(entry: os.DirEntry[str]) -> str:
    try:
        if entry.is_dir():
            return "link" if entry.is_symlink() else "folder"
        return "file" if entry.is_file() else "other"
    except OSError:  # a link to itself
        return "other"
