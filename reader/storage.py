"""Files and folders that appear whole or not at all, and where caches live."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"
REPLACED = ".replaced"


def cache_root() -> Path:
    """The folder for downloads and tokenized files: $ERNIE_CACHE, else the user's cache folder."""
    if chosen := os.environ.get("ERNIE_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ernie-finetune"


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `target` only if the block succeeds."""
    draft = _draft_beside(target)
    try:
        yield draft
        _flush(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder, which replaces `target` only if the block succeeds.

    Replacing a folder takes two renames; `recover_folder` mends a kill between them.
    """
    draft = _draft_beside(target)
    draft.mkdir()
    try:
        yield draft
        publish_folder(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def publish_folder(draft: Path, target: Path) -> None:
    """Flush a finished folder to disk and move it to `target`, replacing what is there."""
    for path in draft.rglob("*"):
        if path.is_file():
            _flush(path)
    replaced = _replaced(target)
    if target.exists():
        shutil.rmtree(replaced, ignore_errors=True)
        target.rename(replaced)
    draft.rename(target)
    shutil.rmtree(replaced, ignore_errors=True)


def recover_folder(target: Path) -> None:
    """Undo what a killed writer of `target` left. Call it only when nobody else is writing there."""
    replaced = _replaced(target)
    if replaced.exists() and not target.exists():
        replaced.rename(target)
    for leftover in (replaced, *target.parent.glob(f".{target.name}{PARTIAL}*")):
        shutil.rmtree(leftover, ignore_errors=True)


def _replaced(target: Path) -> Path:
    return target.with_name(f".{target.name}{REPLACED}")


def _draft_beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}{PARTIAL}{uuid.uuid4().hex[:8]}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
