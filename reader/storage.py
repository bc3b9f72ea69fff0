"""Files and folders that appear whole or not at all, and where caches live."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tokenization.errors import InputError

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


def link_or_copy(source: str, target: str) -> None:
    """Models' files are replaced, never edited, so folders can share them where the disk allows it."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def check_writable(folder: Path, flag: str) -> None:
    """Make the folder, and fail now rather than when there is a result to lose."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{flag}: cannot write in {folder} ({error.strerror}). Choose another place.") from None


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

    Replacing a folder takes two renames; `recover` mends a kill between them.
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
    _flush_folder(target.parent)
    shutil.rmtree(replaced, ignore_errors=True)


def remove_folder(target: Path) -> None:
    """Renamed first, so that a kill leaves no half of it under its own name."""
    doomed = _draft_beside(target)
    target.rename(doomed)
    shutil.rmtree(doomed, ignore_errors=True)


def recover(parent: Path, name: str = "*") -> None:
    """Undo what killed writers of that name left in a folder. Nobody else may be writing it."""
    for replaced in parent.glob(f".{name}{REPLACED}"):
        target = replaced.with_name(replaced.name[1:].removesuffix(REPLACED))
        if target.exists():
            shutil.rmtree(replaced, ignore_errors=True)
        else:
            replaced.rename(target)
    for draft in parent.glob(f".{name}{PARTIAL}*"):
        if draft.is_dir():
            shutil.rmtree(draft, ignore_errors=True)
        else:
            draft.unlink()


def _replaced(target: Path) -> Path:
    return target.with_name(f".{target.name}{REPLACED}")


def _draft_beside(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}{PARTIAL}{uuid.uuid4().hex[:8]}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _flush_folder(folder: Path) -> None:
    """So that a rename outlives a power cut. Windows and some network disks cannot do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
