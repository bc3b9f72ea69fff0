"""Files as people save them give the clean file's records, or a message that names the cause."""

import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from reader.records import ReadOptions, read_records
from tokenization.errors import InputError

CLEAN = [("007", "Fine, really", "1"), ("008", "Dull", "0")]
OBJECTS = [dict(zip(("id", "text", "label"), row, strict=True)) for row in CLEAN]
CSV = 'id,text,label\n007,"Fine, really",1\n008,Dull,0\n'
TSV = "id\ttext\tlabel\n007\tFine, really\t1\n008\tDull\t0\n"
JSON_LINES = "".join(json.dumps(row) + "\n" for row in OBJECTS)
CHINESE = "编号,文本,标签\r\n01,球队在主场赢得了比赛。,体育\r\n02,央行宣布下调利率,财经\r\n"


@pytest.fixture
def read(tmp_path):
    def read_content(content, name="data.txt", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [(row.id, row.text, row.label) for row in read_records(path, ReadOptions(**options))]

    return read_content


SAVED_AS = {
    "comma": CSV,
    "tab": TSV,
    "semicolon": TSV.replace("\t", ";"),
    "crlf": TSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": TSV.rstrip(),
    "blank rows": "\n" + CSV.replace("\n", "\n\n,,\n \n"),
    "title": 'Reviews, "final\n\n' + TSV,
    "familiar title": "Review,,\n" + CSV,
    "excel hint": "sep=;\n" + TSV.replace("\t", ";"),
    "trailing delimiters": CSV.replace("\n", ",,\n"),
    "spaces after commas": 'id, text, label\n007, "Fine, really", 1\n008, Dull, 0\n',
    "untidy header": CSV.replace("id,text,label", " ID ,Review Text,CLASS:"),
    "untidy labels": CSV.replace(",1\n", ", 1.0 \n").replace(",0\n", ",０\n"),
    "joined files": 'id,text,label\n007,"Fine, really",1\n\ufeffid,text,label\n008,Dull,0\n',
    "all quoted tsv": '"id"\t"text"\t"label"\n"007"\t"Fine, really"\t1\n"008"\t"Dull"\t0\n',
    "excel tsv": TSV.replace("Fine, really", '"Fine, really"'),
    "gzip": gzip.compress(CSV.encode()),
    "json lines": JSON_LINES,
    "json array": json.dumps(OBJECTS, indent=2),
    "json objects": "\n".join(json.dumps(row, indent=2) for row in OBJECTS),
    "json wrapper": json.dumps({"version": 1, "data": OBJECTS, "count": 2}),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_content_decides_the_format(read, form):
    assert read(SAVED_AS[form]) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16", "utf-16-le", "utf-16-be"])
def test_chinese_reads_the_same_in_every_encoding(read, encoding):
    expected = [("01", "球队在主场赢得了比赛。", "体育"), ("02", "央行宣布下调利率", "财经")]
    assert read(CHINESE.encode(encoding)) == expected


def test_the_locale_does_not_matter(tmp_path):
    (tmp_path / "zh.csv").write_bytes(CHINESE.encode())
    code = "import sys, reader.records as r; print(ascii([x.label for x in r.read_records(sys.argv[1])]))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "zh.csv"],
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        cwd=Path(__file__).parents[2],
    )
    assert printed.decode().strip() == ascii(["体育", "财经"])


@pytest.mark.parametrize("text", ["Les cafés", "It’s “naïve” – £5", "Informação e ações", "Größe für Bücher"])
def test_windows_1252_is_recognised_however_late_it_shows(read, text, caplog):
    content = "text\tlabel\n" + "plain\t0\n" * 1000 + f"{text}\t1\n"
    assert read(content.encode("cp1252"))[-1][1] == text
    assert "windows-1252" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Очень хороший фильм, советую посмотреть", "cp1251"),
        ("這部電影的故事非常感人，演員的表現也很出色，值得推薦給大家", "big5"),
        ("この映画はとても面白かったです。もう一度見たいと思います", "shift_jis"),
        ("이 영화는 정말 재미있었고 배우들의 연기도 훌륭했습니다", "euc_kr"),
    ],
)
def test_other_encodings_are_asked_for_and_not_guessed(read, text, encoding):
    content = f"text\tlabel\n{text}\t1\n".encode(encoding)
    with pytest.raises(InputError, match=r"line 2.*--encoding"):
        read(content)
    assert read(content, encoding=encoding)[0][1] == text


def test_damaged_utf8_is_not_taken_for_another_encoding(read):
    with pytest.raises(InputError, match="line 4: this is not valid utf-8"):
        read(CHINESE.encode() + b"03,\xe4\xbd,x\n")


@pytest.mark.parametrize(
    "texts",
    [
        ['"Great" film', "plain"],
        ['"never closed', "plain"],
        ['"opens', 'closes"', '"Great" film'],
        ['"Wrapped"', "plain"],
        ['"Wrapped, with a comma"', 'a 5" disk'],
        ["id, text, label, review, content", "plain"],
    ],
)
def test_unquoted_tsv_keeps_its_texts(read, texts):
    assert [row[1] for row in read("label\ttext\n" + "".join(f"1\t{text}\n" for text in texts))] == texts


def test_quoted_tsv_holds_tabs_and_line_breaks(read):
    assert read('label\ttext\n1\t"a\tb\r\nc ""d"""\n0\te\n\n') == [(0, 'a\tb\r\nc "d"', "1"), (1, "e", "0")]


def test_tsv_that_reads_both_ways_is_refused(read):
    with pytest.raises(InputError, match="line 2: a quotation mark opens"):
        read('label\ttext\n1\t"opens\n\n0\tcloses"\n')


def test_one_damaged_row_does_not_make_a_quoted_tsv_unquoted(read):
    with pytest.raises(InputError, match="line 4: a quoted cell is not closed"):
        read('label\ttext\n1\t"a ""b"""\n0\t"c ""d"""\n1\t"cut sho')


@pytest.mark.parametrize("layout", ['text,label\n"{}",1\n', '[{{"text": "{}", "label": 1}}]'])
def test_a_cell_of_megabytes(read, layout):
    text = "word " * 600_000
    assert read(layout.format(text)) == [(0, text, "1")]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CSV + '009,"open,1\n010,next,0\n', "a.csv", "line 4: .* runs on to line 5"),
        (JSON_LINES + '{"text": "cut', "a.jsonl", "line 3: not valid JSON"),
        (JSON_LINES + "[1]", "a.jsonl", "line 3: not a JSON object"),
        ('{"text": "\\ud800", "label": 1}', "a.jsonl", "line 1: .* not valid Unicode"),
        ('{"text": "a", "text": "b"}', "a.jsonl", "'text' occurs twice"),
        ('{"text": ["a", "b"], "label": [0, 1]}', "a.json", "holds a list"),
        ('[\n{"text": "a", "label": 1},\n{"text": ', "a.json", "line 3: not valid JSON"),
        (json.dumps({"data": OBJECTS, "more": OBJECTS}), "a.json", "a second list"),
        ("[" * 5000, "a.json", "nested too deeply"),
        (gzip.compress(CSV.encode(), mtime=0)[:-9], "a.csv.gz", "damaged or cut short"),
        (b"PK\x03\x04 and no more", "a.zip", "Unpack it"),
        (b"\xd0\xcf\x11\xe0 and no more", "a.xls", "Save it as xlsx"),
        (bytes(100), "a.csv", "not a text file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_damage_is_named(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_json_lines_on_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO('\ufeff{"text": "文"}\n'.encode()), "ascii"))
    assert [record.text for record in read_records("-", labelled=False)] == ["文"]
    assert not sys.stdin.closed


def test_a_workbook_with_a_cover_sheet_a_title_and_formatted_ids(tmp_path, caplog):
    workbook = pytest.importorskip("openpyxl").Workbook()
    workbook.active.append(["About this export"])
    sheet = workbook.create_sheet("Data")
    for row in [["Reviews"], [], ["ID", "Text", "Label"], [7, "a_x000D_\nb", 1.0], [], ["008", "c", "#N/A"]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    workbook.save(tmp_path / "a.xlsx")
    records = read_records(tmp_path / "a.xlsx")
    assert next(records) == ("007", "a\r\nb", None, "1", 4)
    with pytest.raises(InputError, match=r"row 6: .*#N/A"):
        next(records)
    assert "only the sheet 'Data'" in caplog.text


def test_parquet(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pyarrow.table({"id": [5, 6], "text": ["a", "b"], "label": [1.0, 0.0]}), tmp_path / "a")
    assert list(read_records(tmp_path / "a")) == [("5", "a", None, "1", 1), ("6", "b", None, "0", 2)]


@pytest.mark.parametrize(("module", "content"), [("openpyxl", b"PK\x03\x04"), ("pyarrow.parquet", b"PAR1")])
def test_a_missing_extra_says_what_to_install(read, monkeypatch, module, content):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=r"pip install .*\[tables\]"):
        read(content)


def test_a_folder_per_class_takes_turns_and_names_what_it_leaves_out(tmp_path, caplog):
    for name in ["neg/1.txt", "neg/2.txt", "pos/1.txt", "pos/scan.gif", "pos/.DS_Store"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("some text", encoding="utf-16")
    assert [(record.id, record.text, record.label) for record in read_records(tmp_path)] == [
        ("neg/1.txt", "some text", "neg"),
        ("pos/1.txt", "some text", "pos"),
        ("neg/2.txt", "some text", "neg"),
    ]
    assert "scan.gif" in caplog.text and "DS_Store" not in caplog.text
    assert [record.id for record in read_records(tmp_path / "neg", labelled=False)] == ["1.txt", "2.txt"]
