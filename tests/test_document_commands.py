"""The commands and the server, on files: a sheet that names them, a folder, and uploads."""

import csv
import json
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from exports import as_csv, pdf, saved
from helpers import python, tiny_flags
from toys import read_lines, topics

import ernie
from ernie.automl.budget import Budget
from ernie.cli import main
from reader import read_records
from reader.documents import formats
from reader.documents.session import keeping_texts
from reader.tables.table import MissingExtra

pytest.importorskip("pypdfium2")

ROWS = topics(24, 2, signal=0.7)


def write_sheet(folder, count=None):
    """Each document's words are on its second page."""
    for number, row in enumerate(ROWS[:count]):
        saved(folder, pdf([["."], [row["text"]]]), f"files/{number}.pdf")
    rows = [(f"files/{number}.pdf", row["label"]) for number, row in enumerate(ROWS[:count])]
    return saved(folder, as_csv([("scan", "label"), *rows]), "labels.csv")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has the sheet, its files, and in `best` a word model that was trained on them."""
    folder = tmp_path_factory.mktemp("listed")
    flags = {"file_column": "scan", "ocr_language": "deu", "time_limit": 1}
    ernie.auto(train_set=write_sheet(folder), checkpoints=folder / "run", **flags)
    (folder / "run/best").rename(folder / "best")
    return folder


def test_a_model_of_files_answers_every_kind_of_input(folder, tmp_path, monkeypatch):
    pandas = pytest.importorskip("pandas")
    monkeypatch.chdir(folder)
    assert ernie.evaluate(model="best", input="labels.csv")["accuracy"] == 1
    inputs = [
        {"input": "files"},
        {"input": saved(tmp_path, f"text\n{ROWS[0]['text']}\n", "texts.csv")},
        {"input": saved(tmp_path, "path\n0.pdf\n", "paths.csv"), "file_root": "files"},
        {"input": pandas.DataFrame({"path": [folder / "files/0.pdf", "files/1.pdf"]})},
    ]
    for flags in inputs:
        ernie.predict(model="best", output=tmp_path / "out.jsonl", explain=True, **flags)
        first = read_lines(tmp_path / "out.jsonl")[0]
        assert first["label"] == ROWS[0]["label"]
    assert first["evidence"][first["label"]][0]["last_page"] == 2


def test_check_names_a_missing_file(tmp_path):
    sheet = write_sheet(tmp_path, 4)
    (tmp_path / "files/2.pdf").rename(tmp_path / "files/2b.pdf")
    [report] = ernie.check(sheet, baseline_tokens=0)["files"]
    assert (report["documents"], report["bad_rows"]) == (3, 1) and "files/2b.pdf" in json.dumps(report["problems"])


def test_what_suggest_and_audit_write_can_be_read_again(folder, tmp_path, monkeypatch):
    texts = {record.id: record.text for record in read_records(folder / "labels.csv")}
    ernie.audit(train_set=folder / "labels.csv", output=tmp_path / "doubts.csv", time_limit=1)
    assert {record.id: record.text for record in read_records(tmp_path / "doubts.csv")} == texts
    monkeypatch.setattr("ernie.curation.suggest.EXCEL_CELL", 10)
    ernie.suggest(model=folder / "best", input=folder / "files", output=tmp_path / "next.csv", count=24)
    assert (tmp_path / "next.csv").read_text("utf-8-sig").startswith("id,label,file,suggested\n")
    assert all(one.text == texts[f"files/{one.id}"] for one in read_records(tmp_path / "next.csv", labelled=False))


def test_a_run_notices_that_a_file_has_changed(tmp_path):
    sheet = write_sheet(tmp_path, 4)
    flags = tiny_flags("ernie", (sheet, None), tmp_path, max_steps=1, memory_len=0)
    ernie.train(**flags)
    saved(tmp_path, pdf([["w7"]]), "files/0.pdf")
    with pytest.raises(ernie.InputError, match="the train set"):
        ernie.train(**flags)


def test_the_time_limit_does_not_pay_for_files(tmp_path, monkeypatch):
    monkeypatch.setitem(formats.PARSERS, ".pdf", lambda *_: time.sleep(0.5) or "words")
    path, budget = saved(tmp_path, "a scan", "a.pdf"), Budget(10)
    with keeping_texts(), budget.reading():
        list(read_records(path, labelled=False))
    assert budget.spent < 0.4


def test_text_shows_what_is_read_without_paddle(tmp_path):
    saved(tmp_path, "plain", "in/a.txt")
    saved(tmp_path, pdf([["one"], ["two"]]), "in/b.pdf")
    code = "import sys; from ernie.cli import main; main(); assert 'paddle' not in sys.modules"
    result = python("-c", code, "text", "--input", tmp_path / "in", "--ocr", "False")
    assert result.returncode == 0, result.stderr
    assert list(map(json.loads, result.stdout.splitlines())) == [
        {"id": "a.txt", "text": "plain"},
        {"id": "b.pdf", "text": "one\ntwo", "pages": 2, "ocr_pages": []},
    ]
    ernie.text(input=tmp_path / "in", output=tmp_path / "out.csv", ocr=False)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row[2:] for row in csv.reader(file)] == [["pages", "ocr_pages"], ["", ""], ["2", "[]"]]
    assert main(["text", "--input", str(tmp_path / "in"), "--ocr_language", "eng chi"]) == 2


@pytest.fixture(scope="module")
def client(folder):
    for package in ("fastapi", "python_multipart"):
        pytest.importorskip(package)
    from fastapi.testclient import TestClient

    from ernie.inference.serving.app import build_app
    from ernie.inference.serving.options import ServerOptions

    limits = ServerOptions(max_body_bytes=20_000, max_texts=4, ocr="false")
    with ThreadPoolExecutor(1) as thread, TestClient(build_app(ernie.load(folder / "best"), thread, limits)) as client:
        yield client


def upload(client, files, /, **data):
    return client.post("/predict/files", files=[("files", one) for one in files], data=data)


def test_uploads_are_answered_and_their_names_are_only_ids(client, folder, tmp_path):
    on_server = saved(tmp_path, ROWS[0]["text"], "secret.txt")
    other = next(row for row in ROWS if row["label"] != ROWS[0]["label"])
    files = [("../合同 1.PDF", (folder / "files/0.pdf").read_bytes()), (str(on_server), other["text"].encode())]
    first, second = upload(client, files, explain="true", top_k="1").json()["predictions"]
    assert [(one["id"], one["label"]) for one in (first, second)] == [
        ("../合同 1.PDF", ROWS[0]["label"]),
        (str(on_server), other["label"]),
    ]
    assert len(first["probabilities"]) == 1 and first["evidence"][first["label"]][0]["last_page"] == 2
    assert on_server.read_text() == ROWS[0]["text"]
    box = b"From a@b.c Mon Jan  1 00:00:00 2024\nFrom: a@b.c\nSubject: w5\n\nw6\n\n" * 2
    assert [one["id"] for one in upload(client, [("b.mbox", box)]).json()["predictions"]] == ["b.mbox#1", "b.mbox#2"]


@pytest.mark.parametrize(
    ("files", "data", "status", "detail"),
    [
        ([("a.txt", b"w5"), ("cut.pdf", b"%PDF-1.4")], {}, 422, "cut.pdf: not a PDF"),
        ([("empty.txt", b"")], {}, 422, "empty.txt: the file is empty"),
        ([("zeros.txt", bytes(99))], {}, 422, "zeros.txt: "),
        ([("a.exe", b"MZ")], {}, 415, "a.exe: "),
        ([("a.txt", b"w5")] * 5, {}, 413, "--max_texts"),
        ([("a.txt", b"w5 " * 9000)], {}, 413, "--max_body_bytes"),
        ([("a.txt", b"w5")], {"top_k": "none"}, 422, "top_k"),
        ([("a.txt", b"w5")], {"files": "/srv/a.pdf"}, 422, "neither a file"),
        ([], {"explain": "true"}, 415, "multipart"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_is_refused_by_name(files, data, status, detail, client):
    response = upload(client, files, **data)
    assert response.status_code == status and detail in response.json()["detail"]
    assert tempfile.gettempdir() not in response.text


@pytest.mark.parametrize(
    "body", [b"junk", b'--b\r\nContent-Disposition: form-data; name="files"; filename="a"\r\n\r\nw5']
)
def test_a_damaged_form_is_refused(body, client):
    headers = {"content-type": "multipart/form-data; boundary=b"}
    assert client.post("/predict/files", content=body, headers=headers).status_code == 400


def test_what_the_server_lacks_is_no_fault_of_the_client(client, monkeypatch):
    def lacking(path, options):
        raise MissingExtra(f"{path}: this needs Tesseract. Install it.")

    monkeypatch.setitem(formats.PARSERS, ".pdf", lacking)
    response = upload(client, [("a.pdf", b"scan")])
    assert response.status_code == 501 and "Tesseract" in response.text and tempfile.gettempdir() not in response.text
    monkeypatch.setitem(sys.modules, "python_multipart.multipart", None)
    assert upload(client, [("a.txt", b"w5")]).status_code == 501


def test_a_slow_file_stalls_no_other_request(client, monkeypatch):
    began, released, seen = threading.Event(), threading.Event(), []

    def slow(path, options):
        seen.append((options.ocr, options.ocr_language))
        began.set()
        assert released.wait(60)
        return "w5"

    monkeypatch.setitem(formats.PARSERS, ".pdf", slow)
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(upload, client, [("a.pdf", b"scan")])
        assert began.wait(60)
        others = client.post("/predict", json={"texts": ["w5"]}), upload(client, [("b.txt", b"w5")])
        assert not waiting.done()
        released.set()
        assert [one.status_code for one in (*others, waiting.result())] == [200] * 3
    assert seen == [("false", "deu")]  # the server's flag, and the model's language
