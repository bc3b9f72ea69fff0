"""Opens the port, loads the model, and serves until SIGTERM or Ctrl-C."""

import errno
import ipaddress
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ernie.inference.blend_folder import load_model
from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.identity import identity_of
from ernie.inference.serving.model_thread import ModelThread
from ernie.inference.serving.options import ServeOptions
from ernie.runtime import require
from tokenization.errors import InputError

log = logging.getLogger(__name__)

SWITCH_SECONDS = 2e-4  # a batch takes the interpreter lock hundreds of times, and must not wait 5 ms for each


def serve_model(options: ServeOptions) -> None:
    require("fastapi", "serve")
    require("prometheus_client", "serve")
    uvicorn = require("uvicorn", "serve")
    from ernie.inference.serving.app import build_app  # it imports FastAPI

    with listen(options.host, options.port) as listener:  # first, since a model is slow to load
        model_thread, model = ModelThread(), load_model(options)
        _warm_up(model)
        aborted = threading.Event()
        app = build_app(model, model_thread, options, aborted, identity_of(str(options.model)))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none"))

        def answer_requests() -> None:
            try:
                server.run([listener])
            finally:
                model_thread.close()

        def stop() -> None:
            server.should_exit = True

        with stopped_by_signals(stop):
            host, port, *_ = listener.getsockname()
            _announce(host, port, options.label_studio)
            threading.Thread(target=answer_requests, name="http", daemon=True).start()
            _work(model, model_thread, aborted)
        if not server.should_exit:
            raise RuntimeError("The HTTP server failed. Its error is above.")
    log.info("Stopped.")


def _warm_up(model: BasePredictor) -> None:
    """Predicts once, so that the first client does not wait for the CPU's kernels to load."""
    with suppress(InputError):  # its task takes more than a text
        model.predict([["a", "a"] if getattr(model.task, "pairs", False) else "a"])


def _work(model: BasePredictor, model_thread: ModelThread, aborted: threading.Event) -> None:
    """Runs the model's batches until the HTTP server ends. A second Ctrl-C ends it sooner, and aborts the requests."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        if model.encoders:
            engine = model.encoders[0].engine
            engine.run_all([model_thread.work] * engine.workers)
        else:
            model_thread.work()
    finally:
        aborted.set()
        model_thread.abandon()
        sys.setswitchinterval(interval)


def listen(host: str, port: int) -> socket.socket:
    try:
        # IPv4 first where a name has both, as `localhost` does.
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise InputError(f"--host {host}: no such address. Use one of this machine's, such as 127.0.0.1.") from None
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"--port {port} is in use. Choose another, or --port 0 for any free one.") from None
        cause = os.strerror(error.errno or 0)
        raise InputError(f"Cannot listen on {host}, port {port} ({cause}). Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms for an ACK
    return listener


def _announce(host: str, port: int, label_studio: bool = False) -> None:
    if not ipaddress.ip_address(host).is_loopback:
        log.warning("There is no authentication: anyone who can reach %s can use the model.", host)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    log.info("Serving on %s (POST /predict, POST /predict/files, GET /health, GET /metrics, GET /docs).", url)
    if label_studio:
        log.info("In Label Studio, connect a model with the backend URL %s/label-studio", url)


@contextmanager
def stopped_by_signals(stop: Callable[[], None]) -> Iterator[None]:
    """After the first signal, the requests in hand are answered. A further Ctrl-C does not wait for them."""

    def handle(*_: object) -> None:
        stop()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM) if on_main_thread}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
