"""pandas and polars DataFrames, where a function takes a file's name."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from tokenization.errors import InputError

Result = TypeVar("Result")

FILE_FLAGS = ("train_set", "dev_set", "test_set", "input", "unlabelled_set", "label_names")
_FOLDER_PREFIX = "ernie-frame-"


def takes_frames(function: Callable[..., Result]) -> Callable[..., Result]:
    """A frame is read as JSON Lines, so its columns and cells mean what a file's would. Line 1 is its first row."""

    @wraps(function)
    def call(**flags: Any) -> Result:
        with ExitStack() as stack:
            for name in FILE_FLAGS:
                if hasattr(frame := flags.get(name), "columns"):
                    flags[name] = Path(
                        stack.enter_context(tempfile.TemporaryDirectory(prefix=_FOLDER_PREFIX)), f"{name}.jsonl"
                    )
                    _write(frame, flags[name])
            return function(**flags)

    return call


def folder_of(path: str | Path) -> Path:
    """What the paths in a table are relative to: its folder, or for a frame or standard input the working folder."""
    return Path() if Path(path).parent.name.startswith(_FOLDER_PREFIX) else Path(path).parent


def _write(frame: Any, path: Path) -> None:
    if hasattr(frame, "write_ndjson"):
        frame.write_ndjson(path)
    else:
        if frame.columns.has_duplicates:
            raise InputError(f"{path.stem}: two of the frame's columns have the same name. Rename one.")
        if not (frame.index.tolist() == list(range(len(frame))) or "id" in map(str.lower, map(str, frame.columns))):
            frame = frame.assign(id=list(map(str, frame.index)))  # so that answers can be joined back
        frame.to_json(path, orient="records", lines=True, double_precision=15, date_format="iso", default_handler=str)
