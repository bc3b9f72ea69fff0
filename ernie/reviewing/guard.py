"""Keeps other users of the machine, and other sites open in the browser, away from the documents."""

import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokenization.errors import InputError

OWN_HOSTS = ("127.0.0.1", "localhost", "::1")  # any other name is a site that has pointed itself at loopback
MAX_BODY_BYTES = 1 << 20
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def token_in(folder: Path) -> str:
    """The same after a restart, so that an open tab carries on. Only its owner can read the file."""
    path = folder / "token"
    if not (path.is_file() and path.stat().st_size):
        try:
            with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(secrets.token_urlsafe(24))
        except OSError as error:
            raise InputError(f"--output: cannot write in {folder} ({error.strerror}). Free some space.") from None
    return path.read_text()


def refusal(status: int, code: str, detail: str, **more: object) -> JSONResponse:
    return JSONResponse({"code": code, "detail": detail, **more}, status)


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await (self._refusal(Request(scope)) or self._app)(scope, receive, with_headers)

    def _refusal(self, request: Request) -> JSONResponse | None:
        """The port is not checked, since an SSH tunnel may change it."""
        headers, host = request.headers, request.headers.get("host", "")
        if _name_in(host) not in OWN_HOSTS or headers.get("origin", f"http://{host}") != f"http://{host}":
            return refusal(403, "origin", "Only the page at the address that `ernie review` printed may ask this.")
        token = headers.get("x-review-token") or request.query_params.get("token", "")
        if not (request.scope["path"].startswith("/static/") or secrets.compare_digest(token.encode(), self._token)):
            return refusal(403, "token", "Open the whole address that `ernie review` printed, with its token.")
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return refusal(413, "invalid", f"Send at most {MAX_BODY_BYTES:,} bytes, with a Content-Length.")
        return None


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname if "@" not in host else None
    except ValueError:
        return None
