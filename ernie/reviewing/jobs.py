"""Runs `ernie auto` and `ernie audit` for the page, each as a process of its own and as a user could."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import psutil

from ernie.automl.options import NO_CLASS
from ernie.inference.writers import write_answers
from ernie.reviewing.decisions import cells_of, document_cells
from ernie.reviewing.desk import Desk
from ernie.reviewing.options import NO_ENCODER, ReviewOptions
from ernie.reviewing.progress import Progress
from ernie.reviewing.proposals import Proposal
from ernie.tasks.fields import Fields
from tokenization.errors import InputError

MIN_FIELD_DECISIONS = 4
MIN_DEV = 10  # scored documents; with fewer, all the decisions are learnt from
MAX_POOL = 6000
AUDIT_SECONDS = 90.0
MIN_DOUBT = 0.5  # the audit's score from which a label is shown

Flags = dict[str, Any]


@dataclass(frozen=True)
class Job:
    state: str = "idle"  # or running, done, failed
    progress: float = 0.0
    message: str = ""


def start_python(arguments: list[str], **pipes: Any) -> "subprocess.Popen[Any]":
    """`python -m` with this copy of the package, at a low priority, so that the page gets the processor first."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"PYTHONPATH": path, "PYTHONIOENCODING": "utf-8"}
    process = subprocess.Popen([sys.executable, "-m", *arguments], env=variables, **pipes)
    with suppress(psutil.Error):
        psutil.Process(process.pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    return process


class CommandJob:
    """One of our commands, whose progress is the share of its time limit that has passed."""

    def __init__(self, command: str, seconds: float, job: Job = Job()) -> None:
        self._command, self._seconds, self._job = command, seconds, job
        self._process: subprocess.Popen[str] | None = None
        self._began, self._stopped, self._lock = 0.0, False, threading.Lock()

    @property
    def job(self) -> Job:
        if self._job.state != "running":
            return self._job
        return replace(self._job, progress=min((time.monotonic() - self._began) / self._seconds, 0.97))

    def start(self, prepare: Callable[[], Flags], finish: Callable[[], str]) -> None:
        """`prepare` writes its files and gives its flags. `finish` gives the message that a success ends in."""
        with self._lock:
            if self._job.state != "running":
                self._job, self._began, self._stopped = Job("running"), time.monotonic(), False
                threading.Thread(target=self._run, args=(prepare, finish), name=self._command, daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._process:
                self._process.kill()

    def _run(self, prepare: Callable[[], Flags], finish: Callable[[], str]) -> None:
        try:
            self._job = self._outcome(prepare(), finish)
        except (InputError, OSError) as error:
            self._job = Job("failed", message=str(error))
        finally:
            self._job = Job("failed", message="See the terminal.") if self._job.state == "running" else self._job

    def _outcome(self, flags: Flags, finish: Callable[[], str]) -> Job:
        words = [f"--{name}={value}" for name, value in flags.items() if value is not None]
        with self._lock:
            if self._stopped:
                return Job()
            pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8", "errors": "replace"}
            process = self._process = start_python(["ernie", self._command, *words], **pipes)
        with process:
            for line in filter(None, map(str.strip, process.stderr or ())):
                self._job = replace(self._job, message=line.removeprefix("error: "))
        if self._stopped:
            return Job()
        return Job("done", 1.0, finish()) if process.returncode == 0 else Job("failed", message=self._job.message)


class Jobs:
    def __init__(self, desk: Desk, options: ReviewOptions) -> None:
        self._desk, self._options = desk, options
        earlier = Job("done", 1.0, str(options.run_folder / "best")) if self._has_trained() else Job()
        self.training = CommandJob("auto", options.time_limit, earlier)
        self.auditing = CommandJob("audit", AUDIT_SECONDS)

    @property
    def report(self) -> Path:
        return self._options.run_folder / "report.html"

    @property
    def trained_model(self) -> Path | None:
        return self._options.run_folder / "best" if self.training.job.state == "done" else None

    def _has_trained(self) -> bool:
        return self.report.is_file() and (self._options.scratch / "train.jsonl").is_file()

    def train(self) -> None:
        progress = self._desk.progress
        if len(progress.labels) < (MIN_FIELD_DECISIONS if progress.material.task == Fields.name else 1):
            raise InputError("There are too few decisions to train on. Make some more.")
        self.training.start(lambda: self._training_flags(progress), lambda: str(self._options.run_folder / "best"))

    def audit(self) -> None:
        """Once: its queue should not change under the reviewer."""
        if self.auditing.job.state == "idle":
            self.auditing.start(self._audit_flags, self._take_doubts)

    def close(self) -> None:
        self.training.stop()
        self.auditing.stop()

    def _common_flags(self) -> Flags:
        options, material = self._options, self._desk.material
        encoder = None if options.encoder == NO_ENCODER else options.encoder
        flags = {"task": material.task, "model": encoder, "device": options.device, "use_cuda": options.use_cuda}
        return flags | ({} if material.task == Fields.name else {"label_separator": "none"})

    def _training_flags(self, progress: Progress) -> Flags:
        """The sample that scores the page's proposals scores this model too. The other decisions are no fair sample."""
        options, material, desk = self._options, progress.material, self._desk
        dev = progress.scored if len(progress.scored) >= MIN_DEV else []
        train = [number for number in progress.labels if number not in set(dev)]
        others = [
            {"id": one.row["id"], "text": one.row["text"]} | cells_of(one.value)
            for one in desk.other_decisions
            if one.row.get("text") and not (material.feature_columns or one.row.get("text_b"))
        ]
        flags = self._common_flags() | {
            "train_set": self._write("train", [*self._rows(progress, train), *others]),
            "dev_set": self._write("dev", self._rows(progress, dev)) if dev else None,
            "checkpoints": options.run_folder,
            "overwrite": True,
            "time_limit": options.time_limit,
            "target_precision": material.precision,
            "hierarchy_separator": material.separator,
            "feature_columns": material.feature_columns,
        }
        if material.task == Fields.name:
            return flags | {"label_column": self._learnable(progress, train)}
        names = ({"label": name, "description": text} for name, text in desk.names.items() if name != NO_CLASS)
        unlabelled = (one for number, one in enumerate(material.documents) if number not in progress.labels)
        pool = [{"text": str(one.text)} for one in islice(unlabelled, MAX_POOL)]
        return flags | {
            "label_names": self._write("names", names),
            "unlabelled_set": self._write("pool", pool) if pool else None,
        }

    def _learnable(self, progress: Progress, numbers: Iterable[int]) -> str:
        from ernie.reviewing.field_proposer import learnable_fields  # slow to import

        if not (names := learnable_fields([progress.material.example(one, progress.labels[one]) for one in numbers])):
            raise InputError("No field has a value that its document states yet. Decide some more documents.")
        return ",".join(names)

    def _audit_flags(self) -> Flags:
        progress, material = self._desk.progress, self._desk.material
        rows = (
            row | {"id": number}
            for row, number in zip(self._rows(progress, progress.labels), progress.labels, strict=True)
        )
        seconds = min(AUDIT_SECONDS, self._options.time_limit)
        flags = {
            "train_set": self._write("audited", rows),
            "output": self._options.scratch / "doubts.jsonl",
            "time_limit": seconds,
        }
        fields = {"label_column": self._learnable(progress, progress.labels)} if material.task == Fields.name else {}
        return self._common_flags() | flags | fields

    def _take_doubts(self) -> str:
        given, doubts = self._desk.material.given, dict[int, Proposal]()
        with (self._options.scratch / "doubts.jsonl").open(encoding="utf-8") as lines:
            for row in map(json.loads, lines):
                if (number := int(row["id"])) not in given or row["score"] < MIN_DOUBT:
                    continue
                if "field" in row:
                    own = doubts.setdefault(number, {"value": dict(given[number]), "fields": {}, "alternatives": {}})
                    own["alternatives"][row["field"]] = [
                        {"value": one, "probability": row["score"]} for one in row["suggested"].split("; ") if one
                    ]
                elif row["suggested"] != given[number]:
                    doubts[number] = {"value": row["suggested"], "options": [], "evidence": {}}
        self._desk.doubts = doubts
        return ""

    def _rows(self, progress: Progress, numbers: Iterable[int]) -> Iterable[dict[str, Any]]:
        documents = progress.material.documents
        return (document_cells(documents[number]) | cells_of(progress.labels[number]) for number in numbers)

    def _write(self, name: str, rows: Iterable[dict[str, Any]]) -> Path:
        write_answers(rows, str(path := self._options.scratch / f"{name}.jsonl"))
        return path
