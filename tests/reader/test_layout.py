"""Tables without a header, wrapped headings, joined columns, and bytes that do not decode."""

import io
import sys

import pytest
from exports import FAULTS, SEEDED, as_csv, read, saved
from hypothesis import given
from hypothesis import strategies as st

from tokenization import InputError

TEXTS = st.lists(
    st.sampled_from(["good film", "so, so", 'a 5" disk', "很好看的电影", "one\ntwo"]), min_size=1, max_size=3
)
ROWS = st.lists(st.tuples(TEXTS.map(" ".join), st.sampled_from(["0", "1", "pos"])), min_size=1, max_size=3).map(
    lambda rows: [('the "first" text', "0"), *rows]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("layout")


def pairs(path, labelled=True, **options):
    return [(example.text, example.label) for example in read("classification", path, labelled, **options)]


@SEEDED
@given(ROWS, st.sampled_from(",;\t"), st.sampled_from([1, -1]))
def test_tables_without_a_header_or_with_a_wrapped_one_come_back(folder, rows, delimiter, order):
    path = saved(folder, as_csv([row[::order] for row in rows], delimiter=delimiter), "a.csv")
    assert pairs(path, header=False) == rows
    with pytest.raises(InputError, match="--header false"):
        pairs(path)
    wrapped = [("Review\r\ntext", "Gold\nlabel"), *rows]
    assert pairs(saved(folder, as_csv([row[::order] for row in wrapped], delimiter=delimiter), "a.csv")) == rows


def test_a_wrapped_heading():
    assert pairs(FAULTS / "wrapped_header.csv") == [("Good soup", "pos"), ("Cold soup", "neg")]


def test_without_a_header_flags_take_positions(tmp_path):
    path = saved(tmp_path, "7\tWho?\tAda left.\tAda\n")
    with pytest.raises(InputError, match=r"4 column.*--text_column"):
        pairs(path, header=False)
    assert pairs(path, header=False, text_column="1,2", label_column="3") == [("Who?\nAda left.", "Ada")]
    with pytest.raises(InputError, match="--header false"):
        read("span_qa", saved(tmp_path, path.read_text() + "8\tq\tc\tc\n"))
    [example, _] = read("span_qa", path, header=False, text_column="1", text_b_column="2", label_column="3")
    assert example.label == {"answers": ["Ada"], "span": [0, 3]}


def test_without_a_header_a_sentences_commas_part_no_columns(tmp_path):
    lines = ["Good, really", "Bad, sadly"]
    assert pairs(saved(tmp_path, "\n".join(lines)), False, header=False) == [(line, None) for line in lines]


def test_without_a_header_an_empty_column_is_passed_over(tmp_path):
    assert pairs(saved(tmp_path, "good film\t1\t\n"), header=False) == [("good film", "1")]


def test_a_workbook_without_a_header(tmp_path):
    workbook = pytest.importorskip("openpyxl").Workbook()
    for row in [[1, "good film"], [0, "review"]]:
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert pairs(tmp_path / "a.xlsx", header=False) == [("good film", "1"), ("review", "0")]


def test_several_columns_are_joined_unless_one_has_that_name(tmp_path):
    path = saved(tmp_path, "title,body,label\nA,b,1\n,c,0\n")
    assert pairs(path, text_column="title, body") == [("A\nb", "1"), ("c", "0")]
    assert pairs(path, preferred={"text_column": "title,body"}) == [("A\nb", "1"), ("c", "0")]
    assert pairs(saved(tmp_path, 'title,body,"title,body",label\nA,b,c,1\n'), text_column="title,body") == [("c", "1")]


def test_bytes_that_do_not_decode_are_refused_or_counted(caplog, monkeypatch):
    with pytest.raises(InputError, match=r"line 3: this is not valid gb18030.*--encoding_errors replace"):
        pairs(FAULTS / "euro_gbk.csv")
    assert pairs(FAULTS / "euro_gbk.csv", encoding_errors="replace")[1] == ("运费要十五\ufffd，实在太贵了", "差评")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"text": "a\xff\xfe"}\n')))
    assert pairs("-", False, encoding_errors="replace") == [("a\ufffd\ufffd", None)]
    assert "line 3: 1 character(s)" in caplog.text and "standard input, line 1: 2 character(s)" in caplog.text


def test_english_with_chinese_labels_in_gbk(tmp_path):
    rows = [("A film that goes on and on. " * 20, label) for label in ("好评", "差评")]
    assert pairs(saved(tmp_path, as_csv([("text", "label"), *rows]).encode("gbk"))) == rows


def test_a_folder_of_ascii_with_stray_latin_1_bytes(tmp_path):
    texts = [f"The film was long and the m{chr(code)}sic was far too loud for the story." for code in range(160, 256)]
    for number, text in enumerate([*texts, "plain"]):
        saved(tmp_path, text.encode("latin-1"), f"{number:03}.txt")
    assert [text for text, _ in pairs(tmp_path, False)] == [*texts, "plain"]
