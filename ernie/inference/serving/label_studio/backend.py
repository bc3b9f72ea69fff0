"""Label Studio's requests -> the replies' bytes.

Every request for predictions carries its project's labelling config, so nothing is kept between requests. They also
carry tokens and passwords, which are never read.
"""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from fastapi import HTTPException
from pydantic import BaseModel, Field

from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.label_studio.config import read_config
from ernie.inference.serving.label_studio.results import FORMS, Form
from ernie.inference.serving.label_studio.task_data import TaskReader
from ernie.inference.serving.protocol import Question, answers_to, object_in, validated
from ernie.tasks import Prediction
from ernie.tasks.labelling import in_scope
from reader.tables.table import listing
from tokenization.errors import InputError

log = logging.getLogger(__name__)

PREFIX = "/label-studio"
WARNINGS_REMEMBERED = 256
_REMEDY = "Send what Label Studio sends to an ML backend."


class _Setup(BaseModel):
    label_config: str = Field(alias="schema")


class _Task(BaseModel):
    id: int | None = None
    data: dict[str, Any]


class _Tasks(BaseModel):
    tasks: list[_Task]
    label_config: str


class Backend:
    """The methods that take a body are a request's work: `with_model` in app.py runs them, and gives the `hooks`."""

    def __init__(self, predictor: BasePredictor, identity: dict[str, Any], max_texts: int) -> None:
        if predictor.task.name not in FORMS:
            raise InputError(
                f"--label_studio: a {predictor.task.name} model cannot fill Label Studio's controls. "
                f"Serve a model for {listing(list(FORMS))}, or leave the flag out."
            )
        # Label Studio asks again for a task only if the version has changed.
        self.version = "-".join(["ernie", *(identity[key] for key in ("name", "fingerprint") if key in identity)])
        self._max_texts = max_texts
        self._warn_once = lru_cache(WARNINGS_REMEMBERED)(log.warning)  # setup comes before each request for predictions

    def setup(self, predictor: BasePredictor, body: bytes, **hooks: Any) -> bytes:
        self._bound(predictor, validated(_Setup, object_in(body, _REMEDY), _REMEDY).label_config)
        return _encoded({"model_version": self.version})

    def predict(self, predictor: BasePredictor, body: bytes, **hooks: Any) -> bytes:
        """A task that cannot be read gets no prediction, and does not cost the others theirs."""
        request = validated(_Tasks, object_in(body, _REMEDY), _REMEDY)
        if len(request.tasks) > self._max_texts:
            raise HTTPException(413, f"There are over {self._max_texts:,} tasks. Select fewer, or raise --max_texts.")
        form, reader = self._bound(predictor, request.label_config)
        documents, errors = {}, []
        for index, task in enumerate(request.tasks):
            try:
                documents[index] = reader.document(task.data)
            except InputError as error:
                errors.append(f"tasks[{index}]: {error}" if task.id is None else f"Task {task.id}: {error}")
        if errors and not documents:
            raise HTTPException(422, errors[0])
        if errors:
            log.warning("Label Studio: %d task(s) got no prediction. %s", len(errors), errors[0])
        answers = answers_to(predictor, Question.model_validate({"texts": list(documents.values())}), **hooks)
        found: dict[int, object] = {
            index: self._prediction(form, answer) for index, answer in zip(documents, answers, strict=True)
        }
        results = [found.get(index, []) for index in range(len(request.tasks))]  # [] is a list of no predictions
        return _encoded({"results": results} | ({"errors": errors} if errors else {}))

    def webhook(self, predictor: BasePredictor, body: bytes, **hooks: Any) -> bytes:
        """News of annotations is only acknowledged. A success for "Start Training" would show the model as training."""
        if object_in(body, _REMEDY).get("action") == "START_TRAINING":
            raise HTTPException(501, "The server does not train. Export the project, and run `ernie auto` on the file.")
        return _encoded({"status": "ok"})

    def _bound(self, predictor: BasePredictor, label_config: str) -> tuple[Form, TaskReader]:
        try:
            config = read_config(label_config)
            form = FORMS[predictor.task.name](config, predictor.task, predictor.columns.get("label_column", ""))
            reader = TaskReader(predictor, config, form.shown)
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        if form.missing:
            self._warn_once(
                "Label Studio: a labelling config has no place for the model's %s, so those answers are left out. "
                "Add them to it, or name them in predicted_values.",
                listing(form.missing),
            )
        return form, reader

    def _prediction(self, form: Form, answer: Prediction) -> dict[str, Any]:
        results, score = form.fill(answer)
        return {
            "model_version": self.version,
            "score": score if in_scope(answer) else 0.0,
            "result": [{"id": f"ernie{number}", **one} for number, one in enumerate(results)],
        }


@contextmanager
def refusals_logged(route: str) -> Iterator[None]:
    """Label Studio shows a refusal's status alone, and sends its user to the backend's log for the cause."""
    try:
        yield
    except HTTPException as refusal:
        log.warning("Label Studio: %s was refused with %d. %s", route, refusal.status_code, refusal.detail)
        raise


def _encoded(reply: dict[str, Any]) -> bytes:
    return json.dumps(reply, ensure_ascii=False).encode()
