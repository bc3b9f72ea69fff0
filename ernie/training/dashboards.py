"""--dashboard: the numbers of the train and eval events, for TensorBoard or VisualDL."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ernie.report.history import Event, read_history
from ernie.runtime import require
from ernie.training.progress import EventLog
from ernie.training.run_folder import RunFolder
from tokenization.errors import InputError

GROUPS = {"train": "train", "eval": "dev"}  # by event
OUR_SUFFIX = ".ernie.log"


def check_dashboard(name: str | None) -> None:
    if name:
        _writer_opener(name)


@contextmanager
def dashboard(name: str | None, folder: RunFolder, event_log: EventLog) -> Iterator[None]:
    """Follow the event log. The logs are made anew from events.jsonl, so a resumed run shows no step twice."""
    logs = folder.path / "logs"
    if name is None:
        yield
        return
    logs.mkdir(exist_ok=True)
    for stale in logs.glob(f"*{OUR_SUFFIX}"):
        stale.unlink()
    with closing(_writer_opener(name)(logs)) as writer:
        for event in read_history(folder.events).events:
            _add_scalars(writer, event)
        with event_log.followed_by(partial(_add_scalars, writer)):
            yield


def _writer_opener(name: str) -> Callable[[Path], Any]:
    if name == "tensorboard":
        library = require("tensorboardX", "dashboard")
        return lambda logs: library.SummaryWriter(str(logs), filename_suffix=OUR_SUFFIX, flush_secs=10)
    try:
        library = importlib.import_module("visualdl")
    except ImportError as error:
        raise InputError(f"--dashboard visualdl: {error}. Run pip install visualdl.") from None
    return lambda logs: library.LogWriter(str(logs), file_name=f"vdlrecords{OUR_SUFFIX}", flush_secs=10)


def _add_scalars(writer: Any, event: Event) -> None:
    if group := GROUPS.get(event["event"]):
        for name, value in event.items():
            if name != "step" and isinstance(value, int | float):
                writer.add_scalar(f"{group}/{name}", value, event["step"])
