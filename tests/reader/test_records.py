import csv
import tracemalloc
from pathlib import Path

import pytest

from reader.records import ReadOptions, Record, place, read_records
from reader.tables import table
from tokenization.errors import InputError

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.fixture
def read(tmp_path):
    def read_content(content, labelled=True, limit=None, **options):
        path = tmp_path / "data.txt"
        path.write_bytes(content.encode())
        return list(read_records(path, ReadOptions(**options), labelled=labelled, limit=limit))

    return read_content


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("qid,label,score,text_a", ("a", "d", None, "b")),
        ("text_a,text_b,label,id", ("d", "a", "b", "c")),
        ("index,sentence1,sentence2,score", ("a", "b", "c", "d")),
        ("question1,question2,is_duplicate,qid1", (0, "a", "b", "c")),
        ("hypothesis,premise,gold_label,genre", (0, "b", "a", "c")),
        ("Quality,#1 ID,#1 String,#2 String", (0, "c", "d", "a")),
        ("编号,标题,内容,类别", ("a", "c", None, "d")),
        (",id,clause,label", ("b", "c", None, "d")),
    ],
)
def test_columns_are_inferred(read, header, expected):
    assert read(f"{header}\na,b,c,d\n") == [Record(*expected, line=2)]


def test_named_columns_win(read):
    names = {"text_column": "Q", "text_b_column": "a", "label_column": "Is OK", "id_column": "n"}
    assert read("Export\nn,text,q,a,is_ok\n01,t,why,so,yes\n", **names) == [("01", "why", "so", "yes", 3)]


def test_a_file_with_only_a_text_column_predicts(read):
    for labelled in (False, None):
        records = read("text\nFirst, fine\nSecond; too\n", labelled, label_column="verdict")
        assert records == [(0, "First, fine", None, None, 2), (1, "Second; too", None, None, 3)]


def test_labels_are_ignored_or_optional_on_request(read):
    assert read("text,label\na,\n", labelled=False)[0].label is None
    assert read("text,label\na,1\n", labelled=None)[0].label == "1"


@pytest.mark.parametrize(
    ("value", "label"),
    [
        ("1", "1"),
        ("1.0", "1"),
        ('" 1.00 "', "1"),
        ('"1.00E+01"', "10"),
        ('"01"', "01"),
        ("3.8", "3.8"),
        ("true", "true"),
        ('["a", 2.0]', "a|2"),
        ("[]", ""),
    ],
)
def test_labels_are_tidied(read, value, label):
    assert read(f'{{"text": "a", "label": {value}}}')[0].label == label


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("text\tlabel\na\t1\nb\n", {}, "data.txt, line 3: the row has 1 cell .*--skip_bad_rows"),
        ("label,text\n1,a, b\n", {}, "line 2: the row has 3 cells .* comma"),
        ('text,label\n"a\nb",1\n ,0\n', {}, "line 4: the text .* is empty"),
        ("text,label\na,\n", {}, "line 2: the label .* is empty"),
        ("text,label\n,1\n", {"skip_bad_rows": True}, "no documents"),
        ("", {}, "the file is empty"),
        ("text,label\n\n", {}, "only a header"),
        ("text,date\na,b\n", {}, "no label column among 'text', 'date'.*--label_column"),
        ("a fine film,1\ndull,review\nnice,1\n", {}, "line 1: no text column.*no header"),
        ("review,content,label\na,b,1\n", {}, "any of the columns 'review', 'content'.*--text_column"),
        ("text,label,label\na,0,1\n", {}, "Rename"),
        ("text,label\na,1\n", {"label_column": "lable"}, "--label_column 'lable'.*Did you mean 'label'"),
        ("text,label\na,1\n", {"label_column": "text", "text_column": "text"}, "both name"),
        ("text,label\na,1\n", {"encoding": "utf-9"}, "--encoding utf-9"),
    ],
)
def test_a_mistake_gets_its_place_cause_and_remedy(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "train.tsv").touch()
    with pytest.raises(InputError, match=r"no such file.*'train\.tsv'"):
        list(read_records(tmp_path / "train.csv"))


def test_skipped_rows_are_listed_and_keep_their_numbers(read, caplog):
    records = read("text,label\na,1\n\n,0\nshort\n,1\nb,0\n", skip_bad_rows=True)
    assert [(record.id, record.line) for record in records] == [(0, 2), (4, 7)]
    assert "skipped 3 bad rows" in caplog.text and "lines 4, 6" in caplog.text and "line 5" in caplog.text


def test_limit_stops_before_a_later_mistake(read):
    assert [record.text for record in read("text,label\na,1\n\nb,0\nshort\n", limit=2)] == ["a", "b"]


def test_a_document_over_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_DOCUMENT_CHARACTERS", 100)
    for text in ("a" * 101, "a\n" * 51):
        with pytest.raises(InputError, match=r"line 2: .* limit of 100 characters"):
            read(f'text,label\n"{text}",1\n')


def test_place():
    assert [place(name, 3) for name in ("a.csv", "a.xlsx", "-")] == [
        "a.csv, line 3",
        "a.xlsx, row 3",
        "standard input, line 3",
    ]


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        ('label\ttext\n1\t"never closed\n', "1\t@\n", ""),
        ("label,text\n", '1,"@"\n', ""),
        ("", '{"label": 1, "text": "@"}\n', ""),
        ("[", '{"label": 1, "text": "@"},', '{"label": 1, "text": "a"}]'),
    ],
    ids=["tsv", "csv", "json lines", "json"],
)
def test_memory_does_not_grow_with_the_file(tmp_path, start, row, end):
    path = tmp_path / "big.txt"
    path.write_text(start + row.replace("@", "word " * 2000) * 2000 + end)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_records(path)) >= 2000
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="needs the data sets in ../shared/data")
@pytest.mark.parametrize(
    ("pattern", "text", "text_b", "label"),
    [
        ("imdb/*.txt", "text_a", None, "label"),
        ("hyperpartisan/*.txt", "text_a", None, "label"),
        ("movie_reviews/*.txt", "text_a", None, "label"),
        ("thucnews/*.txt", "text_a", None, "label"),
        ("glue/MRPC/*.tsv", "#1 String", "#2 String", "Quality"),
        ("glue/STS-B/*.tsv", "sentence1", "sentence2", "score"),
    ],
)
@pytest.mark.slow
def test_public_data_sets_read_as_unquoted_tsv(pattern, text, text_b, label):
    paths = list(SHARED_DATA.glob(pattern))
    assert paths
    for path in paths:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
            for record, row in zip(read_records(path, labelled=None), rows, strict=True):
                assert (record.text, record.text_b) == (row[text], row.get(text_b))
                assert float(record.label) == float(row[label]) if label in row else record.label is None
