"""The routes and their limits. Nothing here waits for the model, so the health check always answers."""

import asyncio
from concurrent.futures import Executor
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.options import ServerOptions
from ernie.inference.serving.protocol import Predictions, Question, Refusal, respond

BODY_SECONDS = 60.0  # a stalled client must not keep its place in the queue
RETRY_SECONDS = 1
_CLIENT_LEFT = 499  # nobody reads this status
_REFUSALS = {
    400: "The body is not valid JSON, or is nested too deeply.",
    408: "The body did not arrive in time.",
    413: "The body is too large, or has too many texts.",
    422: "The model cannot take this input.",
    503: "The queue is full. Retry-After says when to try again.",
}


def build_app(predictor: BasePredictor, model_thread: Executor, limits: ServerOptions) -> FastAPI:
    app = FastAPI(title="ernie serve", summary=f"A {predictor.task.name} model.", redoc_url=None)
    turn = asyncio.Lock()  # first come, first served
    held = 0  # requests that are arriving, waiting or running
    # The route reads its own body, to limit it, so FastAPI has to be told the schema.
    body_schema = {"required": True, "content": {"application/json": {"schema": Question.model_json_schema()}}}

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers at once, whatever the model is doing."""
        return {"status": "ok", "task": predictor.task.name, "requests": held}

    @app.post(
        "/predict",
        response_model=Predictions,
        responses={status: {"model": Refusal, "description": meaning} for status, meaning in _REFUSALS.items()},
        openapi_extra={"requestBody": body_schema},
    )
    async def predict(request: Request) -> Response:
        """One answer for each text. Texts of any length are read whole."""
        nonlocal held
        _check_size(int(request.headers.get("content-length", 0)), limits.max_body_bytes)
        if held >= limits.max_queue:
            raise HTTPException(503, "The queue is full. Try again shortly.", {"Retry-After": str(RETRY_SECONDS)})
        held += 1
        try:
            body = await asyncio.wait_for(_read_body(request, limits.max_body_bytes), BODY_SECONDS)
            async with turn:
                if await request.is_disconnected():
                    return Response(status_code=_CLIENT_LEFT)
                answer = await asyncio.wrap_future(model_thread.submit(respond, predictor, body, limits.max_texts))
            return Response(answer, media_type="application/json")
        except ClientDisconnect:
            return Response(status_code=_CLIENT_LEFT)
        except asyncio.TimeoutError:
            raise HTTPException(408, _REFUSALS[408], {"Connection": "close"}) from None
        finally:
            held -= 1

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
