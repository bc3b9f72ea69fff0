"""The routes and their limits. Nothing here waits for the model, so the health check always answers."""

import asyncio
import threading
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.batching import BatchQueue, ClientLeft, QueuedEngine
from ernie.inference.serving.metrics import Metrics
from ernie.inference.serving.options import ServerOptions
from ernie.inference.serving.protocol import Predictions, Question, Refusal, respond

BODY_SECONDS = 60.0  # a stalled client must not keep its place in the queue
RETRY_SECONDS = 1
WATCH_SECONDS = 0.1  # between looks at whether a client is still there
LARGE_BYTES, LARGE_AT_ONCE = 1 << 20, 2  # tokens and segments take many times a body's size in memory
_CLIENT_LEFT = 499  # nobody reads this status
_REFUSALS = {
    400: "The body is not valid JSON, or is nested too deeply.",
    408: "The body did not arrive in time.",
    413: "The body is too large, or has too many texts.",
    422: "The model cannot take this input.",
    503: "The queue is full. Retry-After says when to try again.",
}


def build_app(
    predictor: BasePredictor, model_thread: Executor, limits: ServerOptions, aborted: threading.Event | None = None
) -> FastAPI:
    """`model_thread` runs the encoders' batches. The rest of a request runs on a thread of its own.

    Once `aborted` is set, the requests in hand are refused, and their work stops.
    """
    is_aborted = (aborted or threading.Event()).is_set
    own = isinstance(predictor, BasePredictor)  # anything else with `predict` and a `spec` runs whole on that thread
    task = predictor.task if own else predictor.spec.task  # type: ignore[attr-defined]
    app, metrics = FastAPI(title="ernie serve", summary=f"A {task.name} model.", redoc_url=None), Metrics()
    queue = BatchQueue(model_thread, metrics.note_batch)
    request_threads = ThreadPoolExecutor(limits.max_queue, "request") if own else model_thread
    large_turns = asyncio.Semaphore(LARGE_AT_ONCE)
    held = 0  # requests that are arriving, waiting or running
    metrics.held.set_function(lambda: held)
    # The route reads its own body, to limit it, so FastAPI has to be told the schema.
    body_schema = {"required": True, "content": {"application/json": {"schema": Question.model_json_schema()}}}

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers at once, whatever the model is doing."""
        return {"status": "ok", "task": task.name, "requests": held}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def scrape() -> Response:
        """Counts and timings, for Prometheus."""
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.post(
        "/predict",
        response_model=Predictions,
        responses={status: {"model": Refusal, "description": meaning} for status, meaning in _REFUSALS.items()},
        openapi_extra={"requestBody": body_schema},
    )
    async def predict(request: Request) -> Response:
        """One answer for each text. Texts of any length are read whole."""
        status, began = 500, time.monotonic()
        try:
            response = await admit(request)
            status = response.status_code
            return response
        except HTTPException as refusal:
            status = refusal.status_code
            raise
        finally:
            metrics.requests.labels(status).inc()
            metrics.seconds.observe(time.monotonic() - began)

    async def admit(request: Request) -> Response:
        nonlocal held
        _check_size(int(request.headers.get("content-length", 0)), limits.max_body_bytes)
        if held >= limits.max_queue:
            raise HTTPException(503, "The queue is full. Try again shortly.", {"Retry-After": str(RETRY_SECONDS)})
        held += 1
        try:
            body = await asyncio.wait_for(_read_body(request, limits.max_body_bytes), BODY_SECONDS)
            async with large_turns if len(body) > LARGE_BYTES else nullcontext():
                return Response(await answer(request, body), media_type="application/json")
        except (ClientDisconnect, ClientLeft):
            if is_aborted():
                raise HTTPException(503, "The server was stopped before it could answer. Send it again.") from None
            return Response(status_code=_CLIENT_LEFT)
        except asyncio.TimeoutError:
            raise HTTPException(408, _REFUSALS[408], {"Connection": "close"}) from None
        finally:
            held -= 1

    async def answer(request: Request, body: bytes) -> bytes:
        if is_aborted() or (len(body) > LARGE_BYTES and await request.is_disconnected()):
            raise ClientLeft
        left = threading.Event()
        model = predictor.with_engines(partial(QueuedEngine, queue, left)) if own else predictor
        work = asyncio.wrap_future(
            request_threads.submit(respond, model, body, limits.max_texts, metrics.documents.inc, left if own else None)
        )
        while not (await asyncio.wait([work], timeout=WATCH_SECONDS))[0]:
            if is_aborted():
                left.set()
                work.cancel()  # the event loop may have closed by the time that the work ends
                raise ClientLeft
            if await request.is_disconnected():
                left.set()  # the request keeps its place until the work has stopped, which bounds the memory
        return work.result()

    return app


async def _read_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body), limit)
    return bytes(body)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise HTTPException(413, f"The body is larger than {limit:,} bytes. Send less, or raise --max_body_bytes.")
