"""A real `ernie review` process, over HTTP."""

import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

import httpx
import psutil
import pytest
from helpers import as_arguments, environment
from toys import read_lines, topics, write_lines

import ernie

pytest.importorskip("uvicorn")


@contextmanager
def serving(**flags):
    command = [sys.executable, "-m", "ernie", "review", *as_arguments({"port": 0, "encoder": "none"} | flags)]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE, text=True) as process:
        try:
            url = urlsplit(process.stdout.readline().strip())
            headers = {"X-Review-Token": parse_qs(url.query)["token"][0]}
            with httpx.Client(base_url=f"http://{url.netloc}", headers=headers, trust_env=False, timeout=60) as client:
                yield process, client
        finally:
            process.kill()


def eventually(find):
    for _ in range(1200):
        if found := find():
            return found
        time.sleep(0.1)
    raise AssertionError("It never happened.")


def finished(client, job):
    found = eventually(lambda: (own := client.get("/api/status").json()["jobs"][job])["state"] != "running" and own)
    assert found["state"] == "done", found
    return found


def next_document(client, queue="teach"):
    return client.post("/api/next", json={"queue": queue, "client": "tab"}).json()


@pytest.fixture
def flags(tmp_path):
    rows = topics(90, signal=0.6)
    rows[7]["label"] = "c0"  # a mistake
    rows = [row | {"label": row["label"] * (number < 60)} for number, row in enumerate(rows)]
    return {"input": write_lines(tmp_path / "input.jsonl", rows), "output": tmp_path / "out.jsonl", "time_limit": 5}


def test_only_the_page_with_its_token_is_answered_and_a_kill_loses_nothing(flags):
    with serving(**flags) as (process, client):
        wrong = [{"X-Review-Token": ""}, {"X-Review-Token": "é".encode()}, {"Host": "example.org"}]
        wrong += [{"Origin": "http://example.org"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}]
        for path in ("/", "/api/documents/0", "/report", "/sheet"):
            assert [client.get(path, headers=headers).status_code for headers in wrong] == [403] * 6
        assert [client.get(f"/api/documents/{number}").status_code for number in (0, -1, 90, "x")] == [
            200,
            404,
            404,
            404,
        ]
        assert client.base_url.host == "127.0.0.1"
        for value in (7, "", ["c0"], "x" * 999):
            assert client.put("/api/documents/0/decision", json={"value": value}).status_code == 422

        number = next_document(client)["document"]["number"]
        assert client.put(f"/api/documents/{number}/decision", json={"value": "c2"}).status_code == 200
        assert client.put(f"/api/documents/{number}/decision", json={"value": "c1"}).json()["decision"]["value"] == "c2"
        with pytest.raises(ernie.InputError, match="another `ernie review`"):
            ernie.review(**flags, port=0)
        [learner], token = psutil.Process(process.pid).children(), client.headers["X-Review-Token"]
    eventually(lambda: not learner.is_running() or learner.status() == psutil.STATUS_ZOMBIE)
    with serving(**flags) as (process, client):
        assert client.headers["X-Review-Token"] == token
        assert [one["value"] for one in client.get("/api/decisions?query=C2").json()["decisions"]] == ["c2"]
        process.terminate()
        assert process.wait() == 0


@pytest.mark.slow
def test_doubtful_labels_training_and_the_finished_sheet(flags, tmp_path):
    before = flags["input"].read_bytes()
    with serving(**flags) as (_, client):
        assert client.get("/api/session").json()["queues"] == ["teach", "doubtful"]
        doubtful = eventually(lambda: next_document(client, "doubtful")["document"])
        assert (doubtful["id"], doubtful["given"], doubtful["proposal"]["value"]) == ("d0-7", "c0", "c1")
        client.put(f"/api/documents/{doubtful['number']}/decision", json={"value": "c1"})
        assert next_document(client, "doubtful") == {"document": None, "waiting": False}
        assert eventually(lambda: next_document(client)["document"]["proposal"])["options"]

        client.post("/api/train")
        assert ernie.load(finished(client, "train")["message"]).predict(["w5 w6"])[0]["label"] == "c0"
        assert "Candidates" in client.get("/report").text
        client.post("/api/sheet", json={"format": "jsonl"})
        finished(client, "sheet")
        (tmp_path / "sheet.jsonl").write_bytes(client.get("/sheet").content)
    sheet = read_lines(tmp_path / "sheet.jsonl")
    assert [row["label"] for row in sheet] == [row["label"] for row in topics(90)] and sheet[7]["source"] == "person"
    assert flags["input"].read_bytes() == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"output": None}, "Give --output"),
        ({"output": "input.jsonl"}, "only read"),
        ({"output": "out.xlsx"}, "ends in .jsonl"),
        ({"task": "fields", "label_column": "text"}, "cannot be named"),
        ({"checkpoints": "."}, "Train button would replace"),
    ],
)
def test_mistakes(changes, message, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ernie.InputError, match=message):
        ernie.review(**flags | changes, port=0)
