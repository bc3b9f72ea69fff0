"""The --checkpoints folder: what a run keeps there, and whether a command may start, continue or must stop."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from ernie.models.loading import FORMAT_VERSION
from ernie.training.checkpoints import Damaged, RunState, Stored, read_state, write_checkpoint, write_model
from reader.storage import atomic_file, atomic_folder, check_writable, recover, remove_folder
from tokenization.errors import InputError

log = logging.getLogger(__name__)

AFRESH = "Choose another --checkpoints folder, or start afresh with --overwrite true."
# What a run that was stored before these settings existed did.
EARLIER_SETTINGS: dict[str, Any] = dict.fromkeys(
    ("--freeze_layers", "--lora_rank", "--target_precision", "text_prefix")
)
EARLIER_SETTINGS |= dict.fromkeys(("--hierarchy_separator", "the task's hierarchy_separator"))
EARLIER_SETTINGS |= {"the command": "ernie train", "--head_init": "random", "the task's combine": "mean"}
MOST_DIFFERENCES = 8  # another model differs in dozens, which would bury the remedy
# This file marks a best/ that an earlier run left. It lies inside, so the rename that replaces the model removes it.
EARLIER_RUN_MARK = ".from_an_earlier_run"
RESULTS = ("metrics.json", "events.jsonl", "report.html", "dev_predictions.jsonl", "test_predictions.jsonl")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.best, self.last = self.path / "best", self.path / "last"
        self.events, self.metrics = self.path / "events.jsonl", self.path / "metrics.json"
        self.stages = self.path / "stages"  # what `ernie auto` has finished, until it has finished all
        self._record = self.path / "run.json"
        self._lock = FileLock(self.path / ".lock", timeout=3)

    @property
    def has_own_best(self) -> bool:
        """Whether this run has written best/. After --overwrite, the earlier run's model stays there until it does."""
        return self.best.exists() and not (self.best / EARLIER_RUN_MARK).exists()

    def claim(self) -> None:
        """Become the only run that writes here, and clear up after one that was killed."""
        check_writable(self.path, "--checkpoints")
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(
                f"{self.path}: another run is writing here. Wait for it, or choose another --checkpoints."
            ) from None
        recover(self.path)

    def release(self) -> None:
        self._lock.release()

    def begin(self, identity: dict[str, Any], overwrite: bool) -> dict[str, Any] | None:
        """Make the folder this run's. Returns its metrics if it has finished already."""
        record = self._read_record()
        holds_work = self.checkpoints() or self.best.exists() or self.last.exists() or self.stages.exists()
        if not record:  # then even the results are somebody else's
            holds_work = holds_work or any((self.path / name).exists() for name in RESULTS)
        elif record["identity"].get("--fast_dev_run") and record["identity"] != identity:
            holds_work = False  # a trial makes way for the real run
        if overwrite or not holds_work:
            self._clear(keep_events=not overwrite and record.get("identity") == identity)
        elif not record:
            raise InputError(f"{self.path}: holds models or results, but no run.json that explains them. {AFRESH}")
        elif changes := differences(record["identity"], identity):
            raise InputError(f"{self.path}: holds a run with other settings or data: {changes}. {AFRESH}")
        elif record["finished"] and self.metrics.exists() and self.has_own_best and self.last.exists():
            return self._read_metrics()
        self._write_record(identity, finished=False)
        return None

    def finish(self, identity: dict[str, Any], metrics: dict[str, Any]) -> None:
        self.write_metrics(metrics)
        self._write_record(identity, finished=True)

    def owns(self, path: Path) -> bool:
        """Whether starting afresh would remove or replace the model at that path."""
        path = path.resolve()
        models = (self.best, self.last, *self.checkpoints())
        return path == self.path.resolve() or any(path.is_relative_to(model.resolve()) for model in models)

    def holds_training_run(self) -> bool:
        return self._record.exists()

    def identity(self) -> dict[str, Any]:
        """The settings and data of the run that is here; empty if there is none."""
        return self._read_record().get("identity", {})

    def write_metrics(self, metrics: dict[str, Any]) -> None:
        self._write_json(self.metrics, metrics)

    def checkpoints(self) -> list[Path]:
        """The checkpoints' folders, oldest first."""
        found = [path for path in self.path.glob("step_*") if re.fullmatch(r"step_\d+", path.name)]
        return sorted(found, key=lambda path: int(path.name.removeprefix("step_")))

    def newest_checkpoint(self) -> tuple[Path, RunState] | None:
        """The newest checkpoint that is intact, and its state."""
        for path in reversed(self.checkpoints()):
            try:
                return path, read_state(path)
            except Damaged as error:
                log.warning("%s Falling back to the checkpoint before it, or to the start.", error)
        return None

    def save_checkpoint(
        self, model: Stored, optimizer_state: dict[str, np.ndarray], state: RunState, keep: int
    ) -> None:
        """Older ones go only once the new one is safe. So do later ones, which a fall-back passed over."""
        path = self.path / f"step_{state.step}"
        with self.writing(path):
            write_checkpoint(path, model, optimizer_state, state)
        found = self.checkpoints()
        place = found.index(path) + 1
        for old in (*found[:place][:-keep], *found[place:]):
            remove_folder(old)

    def save_model(self, path: Path, model: Stored) -> None:
        with self.writing(path), atomic_folder(path) as draft:
            write_model(draft, model)

    @contextmanager
    def writing(self, path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{path}: cannot be written ({error.strerror or error}). Earlier checkpoints are intact. Free some "
                "space, and run the same command again, without --overwrite, to continue."
            ) from None

    def _clear(self, keep_events: bool) -> None:
        """Remove what a run wrote, and nothing else. Its best/ stays, so that a kill never leaves no model."""
        for name in RESULTS:
            if not (keep_events and name == self.events.name):
                (self.path / name).unlink(missing_ok=True)
        for folder in (*self.checkpoints(), self.last, *([self.stages] if self._record.exists() else [])):
            if folder.exists():
                remove_folder(folder)
        if self.best.is_dir():
            with self.writing(self.best), atomic_file(self.best / EARLIER_RUN_MARK) as draft:
                draft.write_text("An earlier run wrote this model. The run that began since will replace it.\n")
            log.info("The earlier model stays in %s until this run has one to replace it.", self.best)

    def _read_metrics(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.metrics.read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{self.metrics} is damaged. Remove it, and the same command writes it again.") from None

    def _read_record(self) -> dict[str, Any]:
        try:
            record = json.loads(self._record.read_text(encoding="utf-8"))
            return {"identity": dict(record["identity"]), "finished": record["finished"]}
        except (OSError, ValueError, KeyError, TypeError):
            return {}

    def _write_record(self, identity: dict[str, Any], finished: bool) -> None:
        self._write_json(self._record, {"format_version": FORMAT_VERSION, "finished": finished, "identity": identity})

    def _write_json(self, path: Path, content: dict[str, Any]) -> None:
        with self.writing(path), atomic_file(path) as draft:
            draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def differences(before: dict[str, Any], now: dict[str, Any]) -> str:
    """The settings that changed, in words; empty if none did. A setting that only one side knows does not count."""
    before = EARLIER_SETTINGS | before
    changed = [name for name in now if name in before and before[name] != now[name]]
    shown = "; ".join(f"{name} was {before[name]} and is now {now[name]}" for name in changed[:MOST_DIFFERENCES])
    return shown + (f"; and {len(changed) - MOST_DIFFERENCES} more" if len(changed) > MOST_DIFFERENCES else "")
