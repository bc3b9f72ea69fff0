import json
import random
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from types import SimpleNamespace

import httpx
import pytest
from helpers import environment, tiny_flags, words
from toys import assert_alike, topics, write_lines

import ernie
from ernie.cli import main

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")

from fastapi.testclient import TestClient

from ernie.inference.serving import app, server
from ernie.inference.serving.options import ServerOptions

BAD_BODIES = [
    (b"", 400),
    (b'{"texts": ["w5"', 400),
    (b'{"texts": ["\xff\xfe"]}', 400),
    (b'{"texts": [NaN]}', 400),
    (b'{"texts": ' + b"[" * 20_000, 400),
    (b'{"texts": ' + b"[" * 100 + b"]" * 100 + b"}", 400),
    (b'{"texts": ["w5 \\ud800"]}', 422),
    (b'{"texts": ["w5"], "\\udc00": 1}', 422),
    (b'["w5"]', 422),
    (b"{}", 422),
    (b'{"texts": ["w5"], "rows": []}', 422),
    (b'{"rows": ["w5"]}', 422),
    (b'{"rows": null}', 422),
    (json.dumps({"rows": [{"text": "w5"}] * 1001}).encode(), 413),
    (b'{"texts": "w5"}', 422),
    (b'{"texts": [7]}', 422),
    (b'{"texts": [" "]}', 422),
    (b'{"texts": [["w5", "w6"]]}', 422),
    (b'{"texts": ["w5"], "top_k": 0}', 422),
    (b'{"texts": ["w5"], "explain": "no"}', 422),
    (b'{"texts": ["w5"], "topk": 1}', 422),
    (json.dumps({"texts": ["w5"] * 1001}).encode(), 413),
    (json.dumps({"texts": ["w5 " * 40_000]}).encode(), 413),
]
COMMAND = "import sys; from ernie.cli import main; status = main(); print('paddle' in sys.modules); sys.exit(status)"


@contextmanager
def serving(model, command=COMMAND):
    arguments = ["serve", "--model", str(model), "--port", "0", "--max_body_bytes", "100000"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", command, *arguments], env=environment(), **pipes) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


@pytest.fixture(scope="module")
def model(reviews, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    ernie.train(**tiny_flags("ernie_doc", reviews, folder, max_steps=1))
    return folder / "run" / "best"


@pytest.fixture(scope="module")
def client(model):
    with serving(model) as (_, client):
        yield client


def wait_until_holding(client, count):
    deadline = time.monotonic() + 60
    while client.get("/health").json()["requests"] != count:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def start_request(client, header, start=b""):
    connection = socket.create_connection((client.base_url.host, client.base_url.port), timeout=60)
    connection.sendall(b"POST /predict HTTP/1.1\r\nHost: localhost\r\n" + header + b"\r\n\r\n" + start)
    return connection


def test_many_clients_get_the_answers_of_predict_with_bad_requests_among_them(model, client):
    generator, predictor, cases = random.Random(0), ernie.load(model), []
    for index in range(48):
        texts = [words(generator, generator.choice((1, 14, 40))) + " 好" for _ in range(index % 4)]
        question = {"texts": texts, "explain": index % 3 == 0, "top_k": 1 if index % 5 == 0 else None}
        cases.append((json.dumps(question).encode(), 200, {"predictions": predictor.predict(**question)}))
    cases += [(body, status, None) for body, status in BAD_BODIES]
    generator.shuffle(cases)
    with ThreadPoolExecutor(16) as clients:
        responses = list(clients.map(lambda case: client.post("/predict", content=case[0]), cases))
    for (body, status, expected), response in zip(cases, responses, strict=True):
        assert response.status_code == status, body[:60]
        assert response.json() == expected if expected else isinstance(response.json()["detail"], str)


def test_a_refusal_carries_the_models_message(client):
    assert "texts[1]: the text is empty" in client.post("/predict", json={"texts": ["w5", ""]}).json()["detail"]


@pytest.mark.parametrize(
    ("header", "start"),
    [(b"Content-Length: 999999999", b""), (b"Transfer-Encoding: chunked", b"20000\r\n" + b" " * 0x20000 + b"\r\n")],
    ids=["declared", "chunked"],
)
def test_a_large_body_is_refused_before_it_ends(client, header, start):
    with start_request(client, header, start) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_client_that_leaves_gives_up_its_place(client):
    with start_request(client, b"Content-Length: 100", b"{"):
        wait_until_holding(client, 1)
    wait_until_holding(client, 0)


def test_the_api_describes_itself(client):
    route = client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    assert route["requestBody"]["content"]["application/json"]["schema"]["oneOf"] == [
        {"required": ["texts"]},
        {"required": ["rows"]},
    ]
    assert {"200", "413", "422", "503"} <= route["responses"].keys()
    assert client.get("/docs").status_code == 200


def test_while_the_model_is_busy_health_answers_and_a_full_queue_refuses():
    released = threading.Event()

    def echo(texts, **_):
        assert released.wait(60)
        return texts

    predictor = SimpleNamespace(predict=echo, spec=SimpleNamespace(task=SimpleNamespace(name="echo")))
    items = [{"question": "why?"}, ["a", "b"]]
    with (
        ThreadPoolExecutor(1) as model_thread,
        TestClient(app.build_app(predictor, model_thread, ServerOptions(max_queue=2))) as client,
        ThreadPoolExecutor(2) as clients,
    ):
        waiting = [clients.submit(client.post, "/predict", json={"texts": [item]}) for item in items]
        wait_until_holding(client, 2)
        refused = client.post("/predict", json={"texts": []})
        released.set()
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        assert [one.result().json()["predictions"] for one in waiting] == [[item] for item in items]
        assert client.post("/predict", json={"texts": []}).status_code == 200


@pytest.mark.slow
def test_an_onnx_export_is_served_without_paddle_and_sigterm_lets_a_request_finish(model, tmp_path):
    pytest.importorskip("paddle2onnx")
    ernie.export(model=model, output=tmp_path / "onnx")
    question = {"texts": [words(random.Random(0), 40)]}
    body = json.dumps(question).encode()
    with serving(tmp_path / "onnx") as (process, client):
        with start_request(client, b"Content-Length: %d" % len(body)) as connection:
            wait_until_holding(client, 1)
            process.terminate()
            connection.sendall(body)
            response = connection.makefile("rb").read()
        assert json.loads(response.partition(b"\r\n\r\n")[2]) == {
            "predictions": ernie.load(tmp_path / "onnx").predict(**question)
        }
        assert (*process.communicate(timeout=60), process.returncode) == ("False\n", "Stopped.\n", 0)


def test_a_port_in_use_is_one_message(model, client, capsys):
    port = client.base_url.port
    assert main(["serve", "--model", str(model), "--port", str(port)]) == 2
    assert capsys.readouterr().err == f"error: --port {port} is in use. Choose another, or --port 0 for any free one.\n"


@pytest.mark.parametrize(("host", "warned"), [("127.0.0.1", False), ("::1", False), ("0.0.0.0", True)])
def test_any_host_but_loopback_brings_a_warning(caplog, host, warned):
    server._announce(host, 8000)  # it only logs, so no such port is opened
    assert ("no authentication" in caplog.text) == warned


class Stepper(Executor):
    """A model thread that runs a call only when the test says so."""

    def __init__(self):
        self.calls = SimpleQueue()

    def submit(self, call):
        self.calls.put(call)
        return Future()

    def step(self):
        self.calls.get(timeout=60)()


def metric(client, name):
    return float(re.search(rf"^{re.escape(name)} (\S+)", client.get("/metrics").text, re.MULTILINE)[1])


@pytest.fixture
def forgetful(trained):
    return ernie.load(trained, memory_len=0, max_batch_tokens=64)


def test_small_requests_share_a_batch_and_pass_a_huge_one(forgetful):
    generator, stepper = random.Random(0), Stepper()
    huge, *small = ([words(generator, count)] for count in (2000, 1, 9, 14, 4))
    with TestClient(app.build_app(forgetful, stepper, ServerOptions())) as client, ThreadPoolExecutor(5) as clients:
        waiting = []
        for texts in (huge, *small):
            waiting.append(clients.submit(client.post, "/predict", json={"texts": texts}))
            while stepper.calls.qsize() < len(waiting):
                time.sleep(0.005)
        stepper.step()
        stepper.step()
        assert_alike(
            [one.result(60).json()["predictions"] for one in waiting[1:]], list(map(forgetful.predict, small)), 1e-5
        )
        assert not waiting[0].done() and metric(client, "ernie_batch_requests_sum") == 1 + 4
        while not waiting[0].done():
            with suppress(Empty):
                stepper.calls.get(timeout=0.05)()
        assert_alike(waiting[0].result().json()["predictions"], forgetful.predict(huge), 1e-5)
        assert metric(client, "ernie_documents_total") == metric(client, 'ernie_requests_total{status="200"}') == 5


def test_work_stops_for_a_client_that_has_left(client):
    body = json.dumps({"texts": ["w5 " * 30_000]}).encode()
    before = metric(client, "ernie_batch_segments_sum")
    with start_request(client, b"Content-Length: %d" % len(body), body):
        while metric(client, "ernie_batch_segments_sum") == before:
            time.sleep(0.01)
    wait_until_holding(client, 0)
    assert metric(client, "ernie_batch_segments_sum") - before < 30_000 / 14 / 2


@pytest.mark.slow
def test_a_second_ctrl_c_does_not_wait_for_a_long_request(model):
    body = json.dumps({"texts": ["w5 " * 33_000]}).encode()
    with serving(model) as (process, client), start_request(client, b"Content-Length: %d" % len(body), body):
        while not metric(client, "ernie_batch_segments_sum"):
            time.sleep(0.01)
        for _ in range(2):
            process.send_signal(signal.SIGINT)
            time.sleep(0.3)
        assert (process.wait(60), process.stderr.read()) == (130, "")


@pytest.fixture(scope="module")
def word_blend(tmp_path_factory):
    folder = tmp_path_factory.mktemp("word_blend")
    ernie.auto(train_set=write_lines(folder / "a.jsonl", topics(30)), checkpoints=folder / "run", time_limit=1)
    assert not ernie.load(folder / "run").encoders
    return folder / "run"


# Stands for a request that takes very long: its stream says that it has begun, and then never ends.
ENDLESS = """
import itertools, time
from ernie.inference.predictor import BasePredictor
stream = BasePredictor.stream
def endless(self, examples, *arguments, **named):
    answers = list(stream(self, examples, *arguments, **named))
    if len(answers) > 1:
        print("begun", flush=True)
        for answer in itertools.cycle(answers):
            time.sleep({pause})
            yield answer
    yield from answers
BasePredictor.stream = endless
"""
TWO_TEXTS = json.dumps({"texts": ["w5", "w6"]}).encode()


def test_work_stops_for_a_client_that_has_left_a_blend_of_word_models(word_blend):
    with serving(word_blend, ENDLESS.format(pause=0.01) + COMMAND) as (process, client):
        with start_request(client, b"Content-Length: %d" % len(TWO_TEXTS), TWO_TEXTS):
            assert process.stdout.readline() == "begun\n"
        wait_until_holding(client, 0)
        assert metric(client, 'ernie_requests_total{status="499"}') == 1
        answers = client.post("/predict", json={"texts": ["w5"], "top_k": 1}).json()["predictions"]
        assert answers == ernie.load(word_blend).predict(["w5"], top_k=1)


def interrupt_twice(process, client):
    """Two signals that come together count as one, so the second waits until the first has closed the port."""
    assert process.stdout.readline() == "begun\n"
    process.send_signal(signal.SIGINT)
    with suppress(httpx.TransportError):
        while client.get("/health"):
            time.sleep(0.01)
    process.send_signal(signal.SIGINT)


def test_a_second_ctrl_c_does_not_wait_for_work_that_cannot_be_stopped(word_blend):
    with (
        serving(word_blend, ENDLESS.format(pause=3600) + COMMAND) as (process, client),
        start_request(client, b"Content-Length: %d" % len(TWO_TEXTS), TWO_TEXTS),
    ):
        interrupt_twice(process, client)
        assert (process.wait(30), process.stderr.read()) == (130, "")


@pytest.mark.slow
def test_in_python_a_second_ctrl_c_raises_and_the_requests_in_hand_are_refused(word_blend):
    program = """
import sys, threading, ernie
try:
    ernie.serve(model=sys.argv[3], port=0)
except KeyboardInterrupt:
    [thread.join() for thread in threading.enumerate() if thread.name == "http"]
    sys.exit(7)
"""
    with (
        serving(word_blend, ENDLESS.format(pause=0.01) + program) as (process, client),
        start_request(client, b"Content-Length: %d" % len(TWO_TEXTS), TWO_TEXTS) as connection,
    ):
        interrupt_twice(process, client)
        assert connection.recv(4096).startswith(b"HTTP/1.1 503")
        assert (process.wait(30), process.stderr.read()) == (7, "")
