"""A sheet that names its documents' files."""

import time

import pytest
from exports import as_csv, pdf, read, saved

from reader import ReadOptions, file_finder, read_records
from reader.further_columns import read_further_columns
from tokenization import InputError


@pytest.fixture
def sheet(tmp_path):
    for name, text in {"a.txt": "first", "b.txt": "second", "Caf\u00e9.txt": "third", "17": "fourth"}.items():
        saved(tmp_path, text, f"files/{name}")
    return lambda content, name="labels.csv": saved(tmp_path, content, name)


def rows(path, labelled=True, **options):
    return [(one.id, one.text, one.label) for one in read("classification", path, labelled, **options)]


@pytest.mark.parametrize("column", ["document", "file", "text", "Scan", "id"])
def test_the_files_are_read_and_their_names_are_the_ids(column, sheet):
    path = sheet(f"{column},label\nfiles/a.txt,x\nfiles/b.txt,y\n")
    expected = [("files/a.txt", "first", "x"), ("files/b.txt", "second", "y")]
    assert rows(path) == rows(path, file_column=column) == rows(path, id_column=column) == expected


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("id,file,label\n7,files/a.txt,x\n", {}, ("7", "first", "x")),
        ("file,label\nfiles/17,x\n", {}, ("files/17", "fourth", "x")),
        ("file,comment,label\nfiles/a.txt,,x\n", {}, ("files/a.txt", "first", "x")),
        ("file,text,label\nfiles/a.txt,typed,x\n", {"file_column": "FILE"}, ("files/a.txt", "first", "x")),
        ("files/a.txt,x\n", {"header": False}, ("files/a.txt", "first", "x")),
        ("x,files/a.txt\n", {"header": False, "file_column": "1"}, ("files/a.txt", "first", "x")),
        ("id,text,label\nfiles/a.txt,typed,x\n", {}, ("files/a.txt", "typed", "x")),
        ("id,words,label\nfiles/a.txt,typed,x\n", {}, ("files/a.txt", "typed", "x")),
        ("text,label\nsee the attached a.pdf,x\n", {}, (0, "see the attached a.pdf", "x")),
        ("name,label\nfiles/a.txt,x\n", {"text_column": "name"}, (0, "files/a.txt", "x")),
    ],
)
def test_what_is_read(content, options, expected, sheet):
    assert rows(sheet(content), **options) == [expected]


def test_a_file_may_be_the_first_of_a_pair(sheet):
    [example] = read("classification", sheet("premise,hypothesis,label\nfiles/a.txt,typed,x\n"))
    assert (example.text, example.text_b) == ("first", "typed")


def test_a_doubtful_text_beside_files_brings_a_warning(sheet, caplog):
    assert rows(sheet("scan,comment,label\nfiles/a.txt,checked,x\n")) == [(0, "checked", "x")]
    assert "give --file_column scan" in caplog.text


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("document,label\na.txt,x\nb.txt,y\n", {}, r"names of files.*nearest match is 'files/a.txt'.*--file_root"),
        ("scan,date,label\na.pdf,1,x\n", {}, "column 'scan' holds names of files"),
        ("front,back,label\nfiles/a.txt,files/b.txt,x\n", {}, "'front', 'back' all name files"),
        ("text_a,text_b,label\nfiles/a.txt,files/b.txt,x\n", {}, "second texts are names of files"),
        ("file,label\nfiles/a.txt,x\n", {"file_column": "fiel"}, "Did you mean 'file'"),
        ("file,label\nfiles/a.txt,x\n", {"file_root": "nowhere"}, "--file_root nowhere: no such folder"),
        ("file,body,label\nfiles/a.txt,b,x\n", {"file_column": "file", "text_column": "body"}, "only one"),
    ],
)
def test_refusals(content, options, message, sheet):
    with pytest.raises(InputError, match=message):
        rows(sheet(content), **options)


def test_the_root_and_absolute_paths(sheet, tmp_path):
    path = sheet(f"file,label\na.txt,x\n{tmp_path}/FILES/b.txt,y\n")
    assert [text for _, text, _ in rows(path, file_root=str(tmp_path / "files"))] == ["first", "second"]


def test_spellings_are_forgiven_where_one_file_fits(sheet):
    names = ["files\\cafe\u0301.txt", "FILES/CAFÉ.TXT", ' ".\\files\\Café.txt" ', "files/../Files//café.txt"]
    assert [text for _, text, _ in rows(sheet(as_csv([["file"], *zip(names)])), False)] == ["third"] * 4
    if sheet("other", "files/A.txt").with_name("a.txt").read_text() == "other":
        pytest.skip("this file system ignores letter case")
    assert rows(sheet("file\nfiles/A.txt\n"), False)[0][1] == "other"
    with pytest.raises(InputError, match=r"could be any of 'files/A\.txt', 'files/a\.txt'"):
        rows(sheet("file\nfiles/a.TXT\n"), False)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("files/b", "the nearest match is 'files/b.txt'"),
        ("C:\\Scans\\b.txt", "the nearest match is 'files/b.txt'"),
        ("x" * 5000, "is not in"),
        ("files", "is a folder"),
        (" ", "is empty"),
        ("files/empty.txt", r"'files/empty.txt' cannot be used \(the file is empty\)"),
        ("files/old.rtf", "rtf files are not read"),
    ],
    ids=lambda value: value[:20],
)
def test_a_row_without_a_readable_file_is_bad(name, cause, sheet):
    sheet("", "files/empty.txt")
    sheet("{\\rtf1 words}", "files/old.rtf")
    path = sheet(f"file,label\nfiles/a.txt,x\n{name},y\nfiles/b.txt,z\n")
    with pytest.raises(InputError, match=f"line 3: .*{cause}.*--skip_bad_rows"):
        rows(path)
    assert [text for _, text, _ in rows(path, skip_bad_rows=True)] == ["first", "second"]


def test_the_nearest_of_a_hundred_thousand_names_is_found_quickly(tmp_path, monkeypatch):
    monkeypatch.setattr(file_finder, "_names_in", lambda _: [f"invoice-{n:06}.pdf" for n in range(100_000)])
    finder, began = file_finder.FileFinder(tmp_path), time.process_time()
    assert "'invoice-054321.pdf'" in finder.find("invoice_054321.pdf").cause
    monkeypatch.setattr(file_finder, "MAX_SUGGESTIONS", 5)
    assert all("is not in" in finder.find(f"{n}.pdf").cause for n in range(1000))
    assert time.process_time() - began < 5


@pytest.mark.parametrize("preferred", [{"file_column": "scan"}, {"text_column": "title,body"}])
def test_a_models_columns_give_way_to_what_the_input_has(preferred, sheet, tmp_path, caplog):
    for content in ("scan\nfiles/a.txt\n", "path,size\nfiles/a.txt,5\n"):
        assert rows(sheet(content), False, preferred=preferred) == [("files/a.txt", "first", None)]
    assert not caplog.text
    assert rows(sheet("text\ntyped\n"), False, preferred=preferred) == [(0, "typed", None)]
    assert len(rows(tmp_path / "files", False, preferred=preferred)) == 4


@pytest.mark.parametrize("header", ["file", "id", "id,file", "text,file"])
def test_the_file_column_is_no_field_and_pages_survive(header, sheet):
    pytest.importorskip("pypdfium2")
    sheet(pdf([["one"], ["total 5"]]), "files/c.pdf")
    path = sheet(f"{header},category,total\n{'x,' * header.count(',')}files/c.pdf,food,5\n")
    [example] = read("fields", path, **({"file_column": "file"} if "text" in header else {}))
    assert example.label == {"category": "food", "total": "5"} and example.text.page_of(example.text.index("5")) == 2


def test_tasks_with_formats_of_their_own(sheet):
    [example] = read("span_qa", sheet("file,question,answer\nfiles/a.txt,which?,first\n"))
    assert (example.id, example.text, example.text_b) == (0, "which?", "first")
    [example] = read("span_qa", sheet("file,question,context,answer\nfiles/a.txt,which?,typed,typed\n"))
    assert example.text_b == "typed"
    [example] = read("token_labelling", sheet('{"file": "files/a.txt", "spans": [[0, 5, "N"]]}', "a.jsonl"))
    assert (example.id, example.text) == ("files/a.txt", "first")
    [example] = read("token_labelling", sheet('{"file": "files/a.txt", "tokens": ["hi"], "tags": ["O"]}', "a.jsonl"))
    assert example.text == "hi"


def test_other_columns_are_read_without_the_files(sheet, monkeypatch):
    path = sheet("file,label,client\nfiles/a.txt,x,Ann\n")
    [record] = read_records(path)
    assert record.file == str(path.parent / "files/a.txt")
    monkeypatch.setattr("reader.documents.pool.document_text", None)
    cells = read_further_columns(str(path), ReadOptions(), {"group_column": "client"}, [f"{path}, line 2"])
    assert cells == {"group_column": {f"{path}, line 2": "Ann"}}
