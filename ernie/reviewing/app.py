"""The routes of the review page. They run on threads, so a slow one holds up no other."""

import io
import json
import mimetypes
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from ernie.automl.options import NO_CLASS
from ernie.reviewing.desk import OPENING_CHARACTERS, Conflict, Desk, NotSaved
from ernie.reviewing.guard import Guard, refusal
from ernie.reviewing.jobs import Jobs
from ernie.reviewing.learner_process import LearnerProcess
from ernie.reviewing.options import ReviewOptions
from ernie.reviewing.sheet import FORMATS
from reader.documents.page_pictures import page_picture
from reader.documents.pages import PagedText
from reader.tables.cells import cell_text
from tokenization.errors import InputError

STATIC = Path(__file__).with_name("static")
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


class Missing(Exception):
    """There is no such document, page or file."""


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        """With escapes for all but ASCII, since a file's name can hold half of a surrogate pair."""
        return json.dumps(content).encode()


class Next(BaseModel):
    queue: Literal["teach", "unaccepted", "doubtful"]
    client: str = Field(max_length=100)


class Decided(BaseModel):
    value: Any
    revision: str | None = None
    reviewer: str | None = Field(None, max_length=100)
    client: str = Field("", max_length=100)


class Skipped(BaseModel):
    skipped: bool


class Sheet(BaseModel):
    format: Literal["xlsx", "csv", "jsonl"]


def build_app(desk: Desk, learner: LearnerProcess, jobs: Jobs, options: ReviewOptions, token: str) -> FastAPI:
    app, material = FastAPI(openapi_url=None, default_response_class=Json), desk.material
    app.add_middleware(Guard, token=token)
    mimetypes.add_type("text/javascript", ".js")  # Windows may list it as plain text, which no browser runs
    app.mount("/static", StaticFiles(directory=STATIC))
    _add_refusals(app)

    numbers = {name: number for number, key in enumerate(material.keys) for name in (key, str(number))}

    def known(name: str) -> int:
        """A document's number, from that or its key. Only the key outlasts a restart on a changed input."""
        if name not in numbers:
            raise Missing
        return numbers[name]

    @app.get("/")
    def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/api/session")
    def session() -> Any:
        return {
            "task": material.task,
            "names": [{"name": name, "description": text} for name, text in desk.names.items() if name != NO_CLASS],
            "separator": material.separator,
            "no_class": NO_CLASS,
            "input": Path(str(options.input)).resolve().name,
            "output": Path(str(options.output)).name,
            "queues": desk.queues,
            "sheet_formats": [one for one in FORMATS if one != "xlsx" or find_spec("openpyxl")],
        }

    @app.get("/api/status")
    def status() -> Any:
        advice, progress = desk.advice, desk.progress
        state = "learning" if advice.state == "ready" and advice.learnt_from != len(progress.learnt) else advice.state
        return {
            "documents": len(material.documents),
            "decided": len(progress.decided),
            "skipped": len(progress.skipped),
            "names": len(desk.names.keys() - {NO_CLASS}),
            "learner": {"state": state}
            | {key: getattr(advice, key) for key in ("done", "total", "learnt_from", "message")},
            "score": advice.score,
            "jobs": {
                "train": asdict(jobs.training_job),
                "audit": asdict(jobs.auditing.job),
                "sheet": asdict(learner.sheet_job),
            },
        }

    @app.post("/api/next")
    def next_document(asked: Next) -> Any:
        if asked.queue not in desk.queues:
            raise InputError(f"This review has no queue {asked.queue!r}.")
        if asked.queue == "doubtful":
            jobs.audit()
        if (number := desk.next(asked.queue, asked.client)) is not None:
            return {"document": _shown(desk, number), "waiting": False}
        has_failed = asked.queue == "doubtful" and jobs.auditing.job.state == "failed"
        return {"document": None, "waiting": desk.is_being_worked_out(asked.queue) and not has_failed}

    @app.get("/api/documents/{name}")
    def document(name: str) -> Any:
        return _shown(desk, known(name))

    @app.get("/api/documents/{name}/proposal")
    def proposal(name: str) -> Any:
        return {"proposal": desk.proposal(known(name))}

    @app.get("/api/documents/{name}/pages/{page}")
    def picture(name: str, page: int) -> Response:
        example = material.documents[known(name)]
        if not (example.file and isinstance(example.text, PagedText) and 1 <= page <= example.text.pages):
            raise Missing
        page_picture(Path(example.file), page).save(image := io.BytesIO(), "JPEG", quality=85)
        return Response(image.getvalue(), media_type="image/jpeg")

    @app.put("/api/documents/{name}/decision")
    def decide(name: str, asked: Decided) -> Any:
        decision = desk.decide(known(name), asked.value, asked.revision, asked.reviewer or "", asked.client)
        return {"decision": decision and decision.shown, "is_own": not decision or decision.tabs[0] == asked.client}

    @app.put("/api/documents/{name}/skipped")
    def skip(name: str, asked: Skipped) -> Any:
        desk.skip([known(name)], asked.skipped)
        return {}

    @app.delete("/api/skipped")
    def bring_back() -> Any:
        desk.skip(desk.progress.skipped, False)
        return {}

    @app.get("/api/decisions")
    def decisions(query: str = "", offset: int = 0, limit: int = 50) -> Any:
        numbers, rows = desk.past(query), []
        for number in numbers[max(offset, 0) :][: max(limit, 0)]:
            example, decision = material.documents[number], desk.decision(number)
            opening = " ".join(example.text[:OPENING_CHARACTERS].split())
            row = {"number": number, "key": material.keys[number], "id": example.id, "opening": opening}
            rows += [row | decision.shown] if decision else []
        return {"total": len(numbers), "decisions": rows}

    @app.post("/api/train")
    def train() -> Any:
        jobs.train()
        return {}

    @app.delete("/api/train")
    def stop_training() -> Any:
        jobs.training.stop()
        return {}

    @app.get("/report")
    def report() -> Response:
        if not jobs.trained_model:
            raise Missing
        return FileResponse(jobs.report, headers={"Content-Security-Policy": REPORT_POLICY})

    @app.post("/api/sheet")
    def make_sheet(asked: Sheet) -> Any:
        name = f"{Path(str(options.output)).stem}-finished.{asked.format}"
        desk.refresh()
        learner.make_sheet(options.scratch / name, jobs.trained_model)
        return {}

    @app.get("/sheet")
    def sheet() -> Response:
        if (job := learner.sheet_job).state != "done":
            raise Missing
        return FileResponse(job.message, filename=Path(job.message).name)

    return app


def _shown(desk: Desk, number: int) -> dict[str, Any]:
    example, decision, progress = desk.material.documents[number], desk.decision(number), desk.progress
    starts = example.text.page_starts if isinstance(example.text, PagedText) else None
    return {
        "number": number,
        "key": desk.material.keys[number],
        "id": example.id,
        "file": example.file and Path(example.file).name,
        "text": example.text,
        "text_b": example.text_b,
        "cells": {name: cell_text(cell) for name, cell in (example.cells or {}).items()},
        "page_starts": starts,
        "has_pictures": bool(starts and example.file),
        "given": desk.material.given.get(number),
        "decision": decision and decision.shown,
        "for_scoring": number in progress.scored or (progress.is_scoring_due and [number] == progress.next_scored(1)),
        "proposal": desk.proposal(number),
    }


def _add_refusals(app: FastAPI) -> None:
    @app.exception_handler(Conflict)
    def conflict(_: Request, error: Conflict) -> Response:
        present = error.present and error.present.shown
        return refusal(409, "conflict", "Somebody has decided this document meanwhile.", decision=present)

    @app.exception_handler(NotSaved)
    def not_saved(_: Request, error: NotSaved) -> Response:
        return refusal(507, "disk", str(error))

    @app.exception_handler(Missing)
    def missing(*_: object) -> Response:
        return refusal(404, "missing", "There is no such document, page or file.")

    @app.exception_handler(InputError)
    def invalid(_: Request, error: InputError) -> Response:
        return refusal(422, "invalid", str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return refusal(422, "invalid", f"{first['loc'][-1]}: {first['msg']}.")
