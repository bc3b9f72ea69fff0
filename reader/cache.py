"""Tokenized texts on disk. They are memory-mapped, so ranks share one copy and a second run starts at once."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock

from reader.corpus import Corpus, HasText, bounds_of, tokenize_in_chunks
from reader.storage import atomic_folder, cache_root, recover, remove_folder, sha256
from tokenization import Tokenizer

log = logging.getLogger(__name__)

LAYOUT = 1  # raise it when the files, or the ids that a tokenizer's fingerprint stands for, change
UNUSED_DAYS = 30
FILES = ("tokens.int32", "bounds.int64", "offsets.int32")


def cached_corpus(
    content: bytes, read: Callable[[], Iterable[HasText]], tokenizer: Tokenizer, offsets: bool = False
) -> Corpus:
    """`content` is a digest of the texts, and `read` gives them if they have to be tokenized."""
    recipe = f"{LAYOUT} {version('tokenizers')} {tokenizer.fingerprint} {offsets}".encode()
    folder = cache_root() / "tokens" / hashlib.sha256(recipe + content).hexdigest()[:32]
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):  # whoever comes second waits, and finds the work done
            if not _is_intact(folder):
                recover(folder.parent, folder.name)
                _fill(folder, tokenize_in_chunks(read(), tokenizer, offsets))
                _forget_unused(folder.parent)
            os.utime(folder)
            bounds = np.fromfile(folder / FILES[1], np.int64)
            ranges = _mapped(folder / FILES[2]).reshape(-1, 2) if offsets else None
            return Corpus(_mapped(folder / FILES[0]), bounds, ranges)
    except OSError as error:
        log.warning("Cannot cache tokens in %s (%s), so they stay in memory. Set ERNIE_CACHE.", folder.parent, error)
        return Corpus.tokenize(read(), tokenizer, offsets)


def _mapped(path: Path) -> np.ndarray:
    return np.asarray(np.memmap(path, np.int32, "r")) if path.stat().st_size else np.zeros(0, np.int32)


def _fill(folder: Path, parts: Iterable[Corpus]) -> None:
    with atomic_folder(folder) as draft:
        lengths = []
        with (draft / FILES[0]).open("wb") as tokens, (draft / FILES[2]).open("wb") as offsets:
            for part in parts:
                tokens.write(part.tokens.data)
                offsets.write(b"" if part.offsets is None else np.ascontiguousarray(part.offsets, np.int32).data)
                lengths.append(np.diff(part.bounds))
        (draft / FILES[1]).write_bytes(bounds_of(lengths).tobytes())
        (draft / "checksums.json").write_text(json.dumps(_checksums(draft)))


def _checksums(folder: Path) -> list[str]:
    return [sha256(folder / name) for name in FILES]


def _is_intact(folder: Path) -> bool:
    try:
        return json.loads((folder / "checksums.json").read_text()) == _checksums(folder)
    except (OSError, ValueError):
        return False


def _forget_unused(root: Path) -> None:
    for folder in root.iterdir():
        with suppress(OSError):  # another run may be removing it too
            if folder.is_dir() and folder.stat().st_mtime < time.time() - UNUSED_DAYS * 86400:
                remove_folder(folder)
                folder.with_suffix(".lock").unlink(missing_ok=True)
