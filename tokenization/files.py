"""Reading tokenizer files with clear errors, and writing them atomically."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

from tokenization.errors import InputError

StrPath = str | os.PathLike[str]


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path}: cannot read this tokenizer file ({error.strerror}). Check the path, or download the model again."
        ) from None


def read_text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: not UTF-8 text. Check that it is the right file, and save it as UTF-8."
        ) from None


def read_lines(path: Path) -> list[str]:
    # Not `splitlines`: BERT's Chinese vocabulary has U+2028 as a token.
    text = read_text(path).replace("\r\n", "\n").rstrip("\n")
    return text.split("\n") if text else []


def read_json_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Copy or download the file again."
        ) from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a JSON object. Check that it is the right file.")
    return content


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old file or the whole new one, even when several processes write at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
