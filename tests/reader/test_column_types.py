"""Further columns: their types, and their cells as people type them."""

import datetime
import hashlib

import pytest

from reader.column_types import chosen_types, infer_column
from reader.corpus import text_hash
from reader.given_rows import read_row
from reader.records import ReadOptions, read_records
from tokenization.errors import InputError


def column_of(cells, kind=None, order=None, warn=pytest.fail):
    return infer_column("c", {f"line {at}": cell for at, cell in enumerate(cells, 2)}, kind, order, warn)


def days(*date):
    return (datetime.date(*date) - datetime.date(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["$1,200.50", "$1,200", "n/a", "", "($35)", "-$2", 7], "number", [1200.5, 1200, None, None, -35, -2, 7]),
        (["1.200,5", "1.200", "3 000 €", "−0,125", 1.234], "number", [1200.5, 1200, 3000, -0.125, 1.234]),
        (["$1,200.50", "1.200,5", "N/A"], "number", [1200.5, 1200.5, None]),
        (["12%", "7.5 %", 0.3], "number", [0.12, 0.075, 0.3]),
        (["1.5k", "３万", "1e3", "1'000", "1,20,000"], "number", [1500, 30_000, 1000, 1000, 120_000]),
        (["106 min", "90min", "5"], "number", [106, 90, 5]),
        (["03/04/2020", "25/04/2020", "-"], "date", [days(2020, 4, 3), days(2020, 4, 25), None]),
        (["2020-03-04 12:00", "2020年3月5日", "6 March 2020"], "date", [days(2020, 3, 4) + d for d in (0.5, 1, 2)]),
        (["01234", "99999"], "category", ["01234", "99999"]),
        (["NA", " FR ", "fr.", ""], "category", ["na", "fr", "fr", None]),
        (["1", 2.0, "3", "4", "more"] * 2, "category", ["1", "2", "3", "4", "more"] * 2),
        ([f"Film number {at}" for at in range(20)], "text", [f"film number {at}" for at in range(20)]),
    ],
)
def test_a_column_s_cells_settle_its_type_and_their_values(cells, kind, values):
    column = column_of(cells)
    assert column.type == kind and list(map(column.value, cells)) == pytest.approx(values)


@pytest.mark.parametrize(
    ("trained", "cell", "message"),
    [
        (["1.5", "2"], "cheap", "no number"),
        (["1.5", "2"], "1.200,5", "decimal point"),
        (["1,5", "2"], "12.5", "decimal comma"),
        (["1", "2"], "1,200", "could be 1.2 or 1200"),
        (["$1", "$2"], "€3", r"are in \$"),
        (["1", "2"], "3 kg", "no unit"),
        (["1%", "2%"], 12, "percentages"),
        (["1", "2"], "2020-03-04", "no number"),
        (["1", "2"], "10-20", "no number"),
        (["2020-03-04"], "03/04/2020", "could be 2020-03-04 or 2020-04-03"),
        (["25/04/2020"], "04/25/2020", "order dmy"),
        (["2020-03-04"], 43900, "no date"),
    ],
)
def test_a_later_cell_of_another_kind_is_refused(trained, cell, message):
    with pytest.raises(InputError, match=f"here: column 'c' has .*{message}"):
        column_of(trained).value_at("here", cell)


def test_doubts_in_training_are_named_and_a_flag_settles_them():
    warnings, mixed = [], [*map(str, range(20)), "call us"]
    assert column_of(["1.200", "950"], warn=warnings.append).value("1.200") == 1.2 and "decimal_comma" in warnings[0]
    assert column_of(["1.200", "950"], "decimal_comma").value("1.200") == 1200
    with pytest.raises(InputError, match=r"line 22: .*'call us'.*--column_types c=category"):
        column_of(mixed)
    assert column_of(mixed, "category").value("call us") == "call us"
    with pytest.raises(InputError, match="--date_order"):
        column_of(["03/04/2020"])
    assert column_of(["03/04/2020"], order="mdy").value("05/06/2020") == days(2020, 5, 6)
    assert chosen_types("ZIP = Category", ["zip"]) == {"zip": "category"}
    for flag in ("zip=code", "other=number", "zip"):
        with pytest.raises(InputError, match="--column_types"):
            chosen_types(flag, ["zip"])


def test_records_carry_their_cells_and_a_further_column_takes_no_other_role(tmp_path):
    (path := tmp_path / "a.csv").write_text("text,Category,topic,Price\nhi,x,a,12\nhi,x,a,12.0\nhi,x,a,\n")
    records = list(read_records(path, ReadOptions(feature_columns="category, price")))
    assert records[0] == (0, "hi", None, "a", 2) and records[0].cells == {"category": "x", "price": "12"}
    assert text_hash(records[0]) == text_hash(records[1]) != text_hash(records[2])
    assert text_hash(next(read_records(path))) == hashlib.sha256(b"hi").digest()[:8]
    with pytest.raises(InputError, match="both name 'topic'"):
        list(read_records(path, ReadOptions(feature_columns="topic", label_column="topic")))
    with pytest.raises(InputError, match=r"'prize' is not among"):
        list(read_records(path, ReadOptions(feature_columns="prize")))


def test_a_given_row_is_read_as_a_file_s_would_be():
    columns = {"text_column": "title,body", "feature_columns": "tags"}
    row = {"ID": 7, "Title": "a", "body": "b", "tags": ["x", "y"]}
    assert read_row("here", row, columns) == ("7", "a\nb", None, {"tags": "x, y"})
    assert read_row("here", {"text": "a", "tags": None}, columns) == (None, "a", None, {"tags": ""})
    assert read_row("here", {"premise": "a", "hypothesis": "b"}, {}) == (None, "a", "b", None)
    for row, message in (({"title": "a", "tags": 1}, "'body'"), ({"tags": 1}, "no text"), ({"text": "a"}, "'tags'")):
        with pytest.raises(InputError, match=f"^here: .*{message}"):
            read_row("here", row, columns)
