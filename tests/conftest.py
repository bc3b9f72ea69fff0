import logging
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import write_reviews

from ernie.runtime.logs import PACKAGES

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # as the product does; some tests import ONNX Runtime themselves


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["ERNIE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def no_outside_hosts():
    """Published weights and Paddle's index are looked for on a port of our own, where nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("ERNIE_MIRROR", "ERNIE_PADDLE_INDEX"):
            os.environ[name] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield


@pytest.fixture(autouse=True)
def logs_reach_caplog(caplog):
    """Whatever a command did to the loggers in an earlier test."""
    for name in PACKAGES:
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [], True
    caplog.set_level(logging.INFO, "ernie")


@pytest.fixture(scope="session")
def reviews(tmp_path_factory):
    """A train and a dev file of generated documents, from a few tokens to many segments."""
    folder = tmp_path_factory.mktemp("reviews")
    return write_reviews(folder / "train.tsv", 24, seed=0), write_reviews(folder / "dev.tsv", 9, seed=1)


@pytest.fixture(scope="session", params=["ernie_doc", "ernie"])
def architecture(request):
    return request.param


@pytest.fixture(scope="session")
def trained(architecture, reviews, tmp_path_factory):
    """The folder of a finished run of each encoder, with memory."""
    from helpers import tiny_flags

    import ernie

    folder = tmp_path_factory.mktemp(architecture)
    ernie.train(**tiny_flags(architecture, reviews, folder, epoch=6))
    return folder / "run"


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """A tiny model folder with no head for the tasks that label a document."""
    from toys import toy_flags

    import ernie

    folder = tmp_path_factory.mktemp("encoder")
    ernie.train(**toy_flags("pretraining", "ernie", folder, max_steps=1, memory_len=0, dev_set=None))
    return folder / "pretraining/last"


class _Handler(BaseHTTPRequestHandler):
    """Serves `server.files`. Each of `server.faults` spoils one request: it is a status, "stall" or "cut"."""

    def do_GET(self):
        server = self.server
        server.requests.append((self.command, self.path, self.headers.get("Range")))
        fault = server.faults.pop(0) if server.faults else None
        if fault == "stall":
            server.closing.wait(5)
            return
        content = server.files.get(self.path)
        status = fault if isinstance(fault, int) else 404 if content is None else 200
        body = content if status < 300 else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if self.path.endswith("/"):
            self.send_header("Content-Type", "text/html")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    do_HEAD = do_GET

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.files, server.faults, server.requests = {}, [], []
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.closing = threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def stop():
        server.closing.set()
        server.shutdown()
        server.server_close()

    server.stop = stop
    yield server
    stop()


@pytest.fixture
def fake_program(monkeypatch, tmp_path):
    folder = tmp_path / "fake programs"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def install(name, body):
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return install


@pytest.fixture
def cards(fake_program, monkeypatch):
    """Installs a stand-in nvidia-smi that shows these cards, each a name, a compute capability and a driver."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(*rows):
        def echo(lines):
            return "; ".join(f"echo '{line}'" for line in lines)

        knows_capability = int(rows[0][2].split(".")[0]) >= 510
        whole = echo(map(", ".join, rows)) if knows_capability else "echo 'Field is not a valid field'; exit 2"
        short = echo(f"{name}, {driver}" for name, _, driver in rows)
        listing = echo(f"GPU {n}: {row[0]}" for n, row in enumerate(rows))
        fake_program("nvidia-smi", f'case "$1" in -L) {listing} ;; *compute_cap*) {whole} ;; *) {short} ;; esac')

    return install
