import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from ernie.weights import downloads

CHECKOUT = Path(__file__).resolve().parents[2]
FIXTURES = CHECKOUT / "tests" / "fixtures"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ERNIE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(downloads, "FIRST_PAUSE_SECONDS", 0)
    return tmp_path / "cache"


@pytest.fixture
def static():
    return FIXTURES / "reference" / "static"


@pytest.fixture
def paddlenlp():
    return FIXTURES / "reference" / "paddlenlp"


@pytest.fixture
def huggingface():
    return FIXTURES / "huggingface"


@pytest.fixture
def shared_reference():
    folder = CHECKOUT.parent / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the full recordings are not beside the checkout")
    return folder


@pytest.fixture
def copy(tmp_path):
    """Copies a fixture's folder, for a test to damage."""
    return lambda folder: Path(shutil.copytree(folder, tmp_path / folder.name))


class _Handler(BaseHTTPRequestHandler):
    """Serves `server.files`, after committing each of `server.faults` once."""

    def do_GET(self):
        server = self.server
        server.requests.append((self.command, self.path, self.headers.get("Range")))
        fault = server.faults.pop(0) if server.faults else None
        if fault == "stall":
            server.closing.wait(5)
            return
        content = server.files.get(self.path)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        status = fault if isinstance(fault, int) else 404 if content is None else 206 if start else 200
        body = content[start:] if status < 300 else b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{abs(hash(content)):x}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        if status == 404:
            known = any(path.startswith(self.path.rpartition("/")[0]) for path in server.files)
            self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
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
    server.files, server.faults, server.requests, server.resumes = {}, [], [], True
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
