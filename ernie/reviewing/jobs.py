"""Runs `ernie auto` and `ernie audit` for the page, each as a process of its own and as a user could."""

import json
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from ernie.automl.options import NO_CLASS
from ernie.curation.file_cell import file_cell
from ernie.inference.writers import write_answers
from ernie.reviewing.decisions import Row, cells_of, document_cells
from ernie.reviewing.desk import Desk
from ernie.reviewing.field_survey import learnable_fields
from ernie.reviewing.options import NO_ENCODER, ReviewOptions
from ernie.reviewing.processes import CommandJob, Flags, Job
from ernie.reviewing.progress import Progress
from ernie.reviewing.proposals import Proposal
from ernie.tasks.fields import Fields
from reader.storage import atomic_file
from tokenization.errors import InputError

MIN_FIELD_DECISIONS = 4
MIN_DEV = 10  # scored documents; with fewer, all the decisions are learnt from
MAX_POOL = 6000
AUDIT_SECONDS = 90.0
MIN_DOUBT = 0.5  # the audit's score from which a label is shown
RUN_NOTE = "run.json"  # names the folder that the Train button has written


def is_own_run(options: ReviewOptions) -> bool:
    """Whether the Train button made the folder that it would replace."""
    note = options.scratch / RUN_NOTE
    return note.is_file() and note.read_text(encoding="utf-8") == _run_as_noted(options)


def _run_as_noted(options: ReviewOptions) -> str:
    """From the decisions' folder, so that the two can be moved together."""
    return json.dumps(file_cell(str(options.run_folder), str(options.output)))


class Jobs:
    def __init__(self, desk: Desk, options: ReviewOptions) -> None:
        self._desk, self._options, self.report = desk, options, options.run_folder / "report.html"
        self.training = CommandJob("auto", options.time_limit)
        self.auditing = CommandJob("audit", min(AUDIT_SECONDS, options.time_limit))

    @property
    def trained_model(self) -> Path | None:
        """That of the last press that finished, also before a restart, unless a later press has removed it."""
        is_there = self.training.job.state != "running" and self.report.is_file() and is_own_run(self._options)
        return self._options.run_folder / "best" if is_there else None

    @property
    def training_job(self) -> Job:
        job = self.training.job
        if job.state in ("running", "failed"):
            return job
        return Job("done", 1.0, str(model)) if (model := self.trained_model) else Job()

    def train(self) -> None:
        self._desk.refresh()
        progress = self._desk.progress
        if len(progress.labels) < (MIN_FIELD_DECISIONS if progress.material.task == Fields.name else 1):
            raise InputError("There are too few decisions to train on. Make some more.")
        self.training.start(lambda: self._training_flags(progress))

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
        train = list(progress.learnt if dev else progress.labels)
        others = [
            {"id": one.row.get("id"), "text": one.row["text"]} | cells_of(one.value)
            for one in desk.other_decisions
            if one.row.get("text") and not (material.feature_columns or one.row.get("text_b"))
        ]
        with atomic_file(options.scratch / RUN_NOTE) as draft:
            draft.write_text(_run_as_noted(options), encoding="utf-8")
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
            return flags | self._field_flags(progress, train)
        names = ({"label": name, "description": text} for name, text in desk.names.items() if name != NO_CLASS)
        unlabelled = (one for number, one in enumerate(material.documents) if number not in progress.labels)
        pool = [
            {"text": str(one.text)} for one in islice(unlabelled, MAX_POOL) if one.text_b is None
        ]  # it takes no pairs
        return flags | {
            "label_names": self._write("names", names),
            "unlabelled_set": self._write("pool", pool) if pool else None,
        }

    def _field_flags(self, progress: Progress, numbers: Iterable[int]) -> Flags:
        names, types = learnable_fields([progress.material.example(one, progress.labels[one]) for one in numbers])
        if not names:
            raise InputError("No field has a value that its document states yet. Decide some more documents.")
        return {"label_column": ",".join(names), "field_types": types}

    def _audit_flags(self) -> Flags:
        progress, material = self._desk.progress, self._desk.material
        rows = (
            row | {"id": number}
            for row, number in zip(self._rows(progress, progress.labels), progress.labels, strict=True)
        )
        flags = {
            "train_set": self._write("audited", rows),
            "output": self._options.scratch / "doubts.jsonl",
            "time_limit": self.auditing.seconds,
        }
        fields = self._field_flags(progress, progress.labels) if material.task == Fields.name else {}
        return self._common_flags() | flags | fields

    def _take_doubts(self) -> None:
        given, doubts = self._desk.material.given, dict[int, Proposal]()
        is_several = self._desk.material.task == "multi_label"
        with (self._options.scratch / "doubts.jsonl").open(encoding="utf-8") as lines:
            for row in map(json.loads, lines):
                if (number := int(row["id"])) not in given or row["score"] < MIN_DOUBT:
                    continue
                if "field" in row:
                    own = doubts.setdefault(number, {"value": dict(given[number]), "fields": {}, "alternatives": {}})
                    own["alternatives"][row["field"]] = [
                        {"value": one, "probability": row["score"]} for one in row["suggested"].split("; ") if one
                    ]
                elif (sorted(row["suggested"]) if is_several else row["suggested"]) != given[number]:
                    doubts[number] = {"value": row["suggested"], "options": [], "evidence": {}}
        self._desk.doubts = doubts

    def _rows(self, progress: Progress, numbers: Iterable[int]) -> Iterable[Row]:
        documents = progress.material.documents
        return (document_cells(documents[number]) | cells_of(progress.labels[number]) for number in numbers)

    def _write(self, name: str, rows: Iterable[Row]) -> Path:
        write_answers(rows, str(path := self._options.scratch / f"{name}.jsonl"))
        return path
