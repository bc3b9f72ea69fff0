"""Folders of documents: nested classes, inboxes, links, mailboxes, and the threads that read them."""

import logging
import threading

import pytest
from exports import pdf

from reader import PagedText, ReadOptions, read_records
from reader.documents import formats, pool
from reader.documents.session import keeping_texts
from tokenization import InputError


def fill(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"about {name}")
    return folder


def ids(path, labelled=False, **options):
    return [record.id for record in read_records(path, ReadOptions(**options), labelled=labelled)]


def mailbox(*subjects):
    return "".join(f"From a@b.c Mon Jan  1 00:00:00 2024\nFrom: a@b.c\nSubject: {one}\n\nHi.\n\n" for one in subjects)


@pytest.fixture
def parser(monkeypatch):
    """Stands in for the reader of PDFs, on a machine of two cores."""
    monkeypatch.setattr(pool, "available_cores", lambda: 2)
    return lambda read: monkeypatch.setitem(formats.PARSERS, ".pdf", read)


@pytest.mark.parametrize("labelled", [True, None])
def test_a_class_has_every_file_below_its_folder(labelled, tmp_path, caplog):
    fill(tmp_path, "bill/2024/a.txt", "bill/2025/q1/b.txt", "deal/c.txt", "deal/old/d.txt", "README.md")
    assert [(record.id, record.label) for record in read_records(tmp_path, labelled=labelled)] == [
        ("bill/2024/a.txt", "bill"),
        ("deal/c.txt", "deal"),
        ("bill/2025/q1/b.txt", "bill"),
        ("deal/old/d.txt", "deal"),
    ]
    assert "'README.md'" in caplog.text


def test_sets_are_not_taken_for_classes(tmp_path):
    fill(tmp_path, "train/a/1.txt", "train/b/2.txt", "test/a/3.txt")
    with pytest.raises(InputError, match=r"look like sets.*train\.$"):
        ids(tmp_path, True)
    assert len(ids(tmp_path)) == 3


@pytest.mark.parametrize("labelled", [False, None])
def test_an_inbox_is_read_whole(labelled, tmp_path, caplog):
    fill(tmp_path, "b.txt", "a.txt", "done/old.txt", "done/2020/older.txt", "done/table.xls", ".git/config")
    assert ids(tmp_path, labelled) == ["a.txt", "b.txt", "done/2020/older.txt", "done/old.txt"]
    assert "'done/table.xls' cannot be read" in caplog.text and "config" not in caplog.text


def test_links_are_followed_but_never_in_circles(tmp_path, caplog):
    fill(tmp_path, "in/z/a.txt", "elsewhere/b.txt")
    links = {"z/loop": "..", "up": "..", "again": "z", "out": "../elsewhere", "self": "self", "gone.txt": "nowhere"}
    for name, target in links.items():
        (tmp_path / "in" / name).symlink_to(target)
    assert ids(tmp_path / "in") == ["out/b.txt", "z/a.txt"]
    assert "'again', 'up', 'z/loop'" in caplog.text and "'gone.txt', 'self'" in caplog.text


def test_the_markup_of_rtf_is_not_taken_for_rows(tmp_path):
    (tmp_path / "a.rtf").write_text("{\\rtf1\\ansi\nDear Sir\\par\n}")
    with pytest.raises(InputError, match="an RTF document"):
        ids(tmp_path / "a.rtf", header=False)


def test_a_mailbox_gives_each_message(tmp_path):
    fill(tmp_path, "ham/a.txt", "spam/b.txt")
    (tmp_path / "spam/box.mbox").write_text(mailbox("First", "Second"))
    assert ids(tmp_path / "spam/box.mbox") == ["box.mbox#1", "box.mbox#2"]
    *_, last = read_records(tmp_path)
    assert (last.id, last.label) == ("spam/box.mbox#2", "spam") and "Second" in last.text
    (tmp_path / "rows.csv").write_text("file,label\nspam/box.mbox#2,x\nspam/box.mbox#1,y\nspam/box.mbox,z\n")
    records = read_records(tmp_path / "rows.csv")
    assert "Second" in next(records).text and "First" in next(records).text
    with pytest.raises(InputError, match=r"line 4: .*holds 2 message.*box\.mbox#1"):
        next(records)


def test_a_damaged_file_among_many_is_named_and_can_be_skipped(tmp_path, caplog, monkeypatch):
    pytest.importorskip("pypdfium2")
    monkeypatch.setattr(pool, "available_cores", lambda: 4)
    names = [f"{number:02}.pdf" for number in range(30)]
    for name in names:
        (tmp_path / name).write_bytes(pdf([[name]])[: 60 if name == "17.pdf" else None])
    with pytest.raises(InputError, match=r"17\.pdf: .*damaged.*--skip_bad_rows"):
        ids(tmp_path)
    texts = [record.text for record in read_records(tmp_path, ReadOptions(skip_bad_rows=True), labelled=False)]
    assert texts == names[:17] + names[18:] and "17.pdf" in caplog.text


def test_files_are_read_side_by_side_but_not_far_ahead(parser, tmp_path):
    both, started = threading.Barrier(2, timeout=20), []

    def read(path, options):
        started.append(path.name)
        if path.name < "02":
            both.wait()
        return path.name

    parser(read)
    names = [f"{number:02}.pdf" for number in range(40)]
    records = read_records(fill(tmp_path, *names), labelled=False)
    assert next(records).text == "00.pdf" and len(started) <= 2 * pool.FILES_PER_THREAD
    assert [record.text for record in records] == names[1:]


def test_a_command_reads_a_file_once_and_counts_its_recognized_pages_once(parser, tmp_path, caplog):
    caplog.set_level(logging.INFO, "reader")
    calls = []
    parser(lambda path, options: calls.append(options) or PagedText.of_pages(["a", "b", "c"], [1, 3]))
    fill(tmp_path, "a.pdf", "b.pdf")
    with keeping_texts():
        for _ in range(2):
            ids(tmp_path, ocr=True, ocr_language="deu")
        assert [(one.ocr, one.ocr_language) for one in calls] == [("true", "deu")] * 2
        assert caplog.text.count("OCR recognized") == caplog.text.count("4 page(s) in 2 file(s)") == 1
        (tmp_path / "a.pdf").write_text("changed")
        ids(tmp_path, ocr=True, ocr_language="deu")
        assert len(calls) == 3
