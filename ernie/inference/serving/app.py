"""The routes and their limits. Nothing here waits for the model, so the health check always answers."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any, TypeVar

from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.batching import BatchQueue, ClientLeft, QueuedEngine
from ernie.inference.serving.label_studio.backend import PREFIX, Backend, refusals_logged
from ernie.inference.serving.metrics import Metrics, labels_of
from ernie.inference.serving.options import ServerOptions
from ernie.inference.serving.protocol import Predictions, Question, Refusal, reply, respond
from ernie.inference.serving.uploads import FORM_SCHEMA, read_uploads
from reader.options import ReadOptions

BODY_SECONDS = 60.0  # a stalled client must not keep its place in the queue
RETRY_SECONDS = 1
WATCH_SECONDS = 0.1  # between looks at whether a client is still there
LARGE_BYTES, LARGE_AT_ONCE = 1 << 20, 2  # tokens and segments take many times a body's size in memory
UPLOADS_AT_ONCE = 4  # requests whose files are being read
_CLIENT_LEFT = 499  # nobody reads this status
_REFUSALS = {
    400: "The body is not valid JSON, or is nested too deeply.",
    408: "The body did not arrive in time.",
    413: "The body is too large, or has too many texts.",
    422: "The model cannot take this input.",
    503: "The queue is full. Retry-After says when to try again.",
}
_UPLOAD_REFUSALS = {
    400: "The form is damaged or cut short.",
    415: "The body is not a multipart form, or a file is of a kind that is not read.",
    422: "A file cannot be read, or the model cannot take its text.",
    501: "The server lacks a package or program that this kind of file needs.",
}

Result = TypeVar("Result")
Answer = Callable[[Request, bytes], Awaitable[bytes]]  # from a request and its body to the reply's body
Work = Callable[..., bytes]  # makes the reply's body with the model, on a request's thread


def build_app(
    predictor: BasePredictor,
    model_thread: Executor,
    limits: ServerOptions,
    aborted: threading.Event | None = None,
    identity: dict[str, Any] | None = None,
) -> FastAPI:
    """`model_thread` runs the encoders' batches. The rest of a request runs on a thread of its own.

    Once `aborted` is set, the requests in hand are refused, and their work stops. `identity` is what the health
    check says of the model's files.
    """
    is_aborted = (aborted or threading.Event()).is_set
    own = isinstance(predictor, BasePredictor)  # anything else with `predict` and a `spec` runs whole on that thread
    task = predictor.task if own else predictor.spec.task  # type: ignore[attr-defined]
    app, metrics = FastAPI(title="ernie serve", summary=f"A {task.name} model.", redoc_url=None), Metrics(task)
    described = (identity or {}) | {"labels": len(labels_of(task))}
    queue = BatchQueue(model_thread, metrics.note_batch)
    request_threads = ThreadPoolExecutor(limits.max_queue, "request") if own else model_thread
    upload_threads = ThreadPoolExecutor(UPLOADS_AT_ONCE, "upload")
    trained_with = predictor.columns if own else {}
    documents = ReadOptions(ocr=limits.ocr, ocr_language=limits.ocr_language, preferred=trained_with).documents
    large_turns = asyncio.Semaphore(LARGE_AT_ONCE)
    held = 0  # requests that are arriving, waiting or running
    metrics.held.set_function(lambda: held)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers at once, whatever the model is doing."""
        return {"status": "ok", "task": task.name, "requests": held, "model": described}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def scrape() -> Response:
        """Counts and timings, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.post("/predict", **_route("application/json", Question.model_json_schema(), _REFUSALS))
    async def predict(request: Request) -> Response:
        """One answer for each text, or each row. Texts of any length are read whole."""
        return await answer_json(request, partial(respond, max_texts=limits.max_texts))

    @app.post("/predict/files", **_route("multipart/form-data", FORM_SCHEMA, _REFUSALS | _UPLOAD_REFUSALS))
    async def predict_files(request: Request) -> Response:
        """One answer for each file, or for each message of a mailbox. Its `id` is the file's name."""
        return await measured(request, answer_files)

    async def measured(request: Request, answer: Answer) -> Response:
        status, began = 500, time.monotonic()
        try:
            response = await admit(request, answer)
            status = response.status_code
            return response
        except HTTPException as refusal:
            status = refusal.status_code
            raise
        finally:
            metrics.requests.labels(status).inc()
            metrics.seconds.observe(time.monotonic() - began)

    async def admit(request: Request, answer: Answer) -> Response:
        nonlocal held
        _check_size(int(request.headers.get("content-length", 0)), limits.max_body_bytes)
        if held >= limits.max_queue:
            raise HTTPException(503, "The queue is full. Try again shortly.", {"Retry-After": str(RETRY_SECONDS)})
        held += 1
        try:
            body = await asyncio.wait_for(_read_body(request, limits.max_body_bytes), BODY_SECONDS)
            return Response(await answer(request, body), media_type="application/json")
        except (ClientDisconnect, ClientLeft):
            if is_aborted():
                raise HTTPException(503, "The server was stopped before it could answer. Send it again.") from None
            return Response(status_code=_CLIENT_LEFT)
        except asyncio.TimeoutError:
            raise HTTPException(408, _REFUSALS[408], {"Connection": "close"}) from None
        finally:
            held -= 1

    async def answer_json(request: Request, work: Work) -> Response:
        return await measured(request, lambda _, body: with_model(request, len(body), partial(work, body=body)))

    async def answer_files(request: Request, body: bytes) -> bytes:
        """While its files are read, a request holds nothing that a request of texts waits for."""
        left, content_type = threading.Event(), request.headers.get("content-type", "")
        reading = upload_threads.submit(read_uploads, body, content_type, limits, documents, left)
        question, ids = await watched(request, reading, left)
        return await with_model(request, sum(map(len, question.texts)), partial(reply, question=question, ids=ids))

    async def with_model(request: Request, size: int, work: Work) -> bytes:
        async with large_turns if size > LARGE_BYTES else nullcontext():
            if is_aborted() or (size > LARGE_BYTES and await request.is_disconnected()):
                raise ClientLeft
            left = threading.Event()
            model = predictor.with_engines(partial(QueuedEngine, queue, left)) if own else predictor
            answering = request_threads.submit(
                work, model, count=metrics.documents.inc, left=left if own else None, observe=metrics.note_answers
            )
            return await watched(request, answering, left)

    async def watched(request: Request, future: "Future[Result]", left: threading.Event) -> Result:
        """Sets `left` once nobody waits for the result."""
        work = asyncio.wrap_future(future)
        while not (await asyncio.wait([work], timeout=WATCH_SECONDS))[0]:
            if is_aborted():
                left.set()
                work.cancel()  # the event loop may have closed by the time that the work ends
                raise ClientLeft
            if await request.is_disconnected():
                left.set()  # the request keeps its place until the work has stopped, which bounds the memory
        return work.result()

    if limits.label_studio:
        app.include_router(_label_studio_routes(Backend(predictor, identity or {}, limits.max_texts), answer_json))
    return app


def _label_studio_routes(backend: Backend, answer_json: Callable[[Request, Work], Awaitable[Response]]) -> APIRouter:
    routes = APIRouter(prefix=PREFIX, tags=["Label Studio"])

    async def answer(request: Request, work: Work) -> Response:
        with refusals_logged(work.__name__):
            return await answer_json(request, work)

    @routes.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "UP"}

    @routes.get("/versions")
    async def versions() -> dict[str, list[str]]:
        return {"versions": [backend.version]}

    @routes.post("/setup")
    async def setup(request: Request) -> Response:
        """Checks that the model can fill the labelling config in `schema`, and gives the model's version."""
        return await answer(request, backend.setup)

    @routes.post("/predict")
    async def predict(request: Request) -> Response:
        """A prediction for each of the `tasks`, for the controls of `label_config`."""
        return await answer(request, backend.predict)

    @routes.post("/webhook")
    async def webhook(request: Request) -> Response:
        """Acknowledges an event. The model does not learn from it."""
        return await answer(request, backend.webhook)

    return routes


def _route(content_type: str, schema: dict[str, Any], refusals: dict[int, str]) -> dict[str, Any]:
    """A route reads its own body, to limit it, so FastAPI has to be told the schema."""
    return {
        "response_model": Predictions,
        "responses": {status: {"model": Refusal, "description": meaning} for status, meaning in refusals.items()},
        "openapi_extra": {"requestBody": {"required": True, "content": {content_type: {"schema": schema}}}},
    }


async def _read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body), limit)
    return bytes(body)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body is larger than {limit:,} bytes. Send less, or raise --max_body_bytes.")
