"""Cells as people type them, and where their values stand in a document."""

import datetime
import random

import pytest
from agreements import agreements, write_sheet

from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.fields import Fields
from ernie.tasks.fields.answers import sheet_row
from ernie.tasks.fields.field import Field
from ernie.tasks.fields.mentions import FINDERS
from ernie.tasks.fields.text import FieldText
from tokenization.errors import InputError


def found(kind, cell, document, **settings):
    field, text = Field("f", kind, **settings), FieldText(document)
    spans = (span for value in field.values(cell, document) for span in field.locate(value, text))
    return [document[slice(*text.characters(*span))] for span in spans]


@pytest.mark.parametrize(
    ("kind", "cell", "passage"),
    [
        ("date", "2014-05-20", "20th day of May, 2014"),
        ("date", "2014-05-20", "二〇一四年五月二十日"),
        ("date", "2014-05-20", "2014年5月20日"),
        ("date", "2014-05-20", "20t h day of May, 2014"),
        ("date", "2014-05-21", "twenty-first day of May 2014"),
        ("date", "May 20, 2014", "20/05/14"),
        ("date", "41779", "20-MAY-2014"),
        ("duration", "3 years", "three (3) years"),
        ("duration", "1 year", "twelve (12) months"),
        ("duration", "3 years", "三年"),
        ("number", "4125", "$4,125.00"),
        ("number", "$4,125.50", "4.125,50"),
        ("number", "2500000", "2.5 million"),
        ("number", "4125", "肆仟壹佰贰拾伍元"),
        ("number", "120", "one hundred and twenty"),
        ("number", "12000", "12 000"),
        ("number", "0.5", ".50"),
        ("number", "4.07555E+04", "40,755.50"),
        ("text", "Smith, John", "John Smith"),
        ("text", "Kay & Co", "Kay and Co"),
        ("text", "Acme Inc.", "ACME, INC"),
        ("text", "Societe Generale", "Société\nGénérale"),
        ("text", "Northwind Traders Limited", "Northwind Trader5 Limited"),
        ("text", "中信证券", "中信证券"),
    ],
)
def test_a_value_is_found_whatever_its_spelling(kind, cell, passage):
    assert found(kind, cell, f"It says: {passage} ; so be it") == [passage]


@pytest.mark.parametrize(
    ("kind", "cell", "document"),
    [
        ("number", "125", "a fee of 4,125.00"),
        ("text", "Acme", "Acmeco sells"),
        ("duration", "3 years", "thirteen (13) years"),
        ("date", "2014-05-20", "May 20, 2015"),
    ],
)
def test_part_of_another_value_is_not_the_value(kind, cell, document):
    assert found(kind, cell, document) == []


def test_dates_and_amounts_that_python_formats_are_found():
    generator = random.Random(0)
    for _ in range(300):
        date = datetime.date(1980, 1, 1) + datetime.timedelta(generator.randrange(20_000))
        spelt = date.strftime(generator.choice(["%d %B %Y", "%b %d, %Y", "%m/%d/%Y", "%d.%m.%Y", "%Y年%m月%d日"]))
        assert found("date", date.isoformat(), f"On {spelt} we met.") == [spelt]
        amount = generator.randrange(10**9) / 100
        spelt = format(amount, generator.choice([",.2f", ".2f"]))
        assert found("number", str(amount), f"We paid {spelt} then.") == [spelt]


def test_any_text_gives_mentions_that_lie_within_it():
    generator = random.Random(0)
    pieces = [*"0123456789.,/- \n()$%年月日十万〇半²٣", "May", "one", "hundred", "th", "years", "day of", "2014", "k"]
    for _ in range(1500):
        text = FieldText("".join(generator.choices(pieces, k=generator.randrange(14))))
        for mention in (one for kind in FINDERS for one in text.mentions(kind)):
            first, last = text.span_of(mention.start, mention.end)
            assert 0 <= first <= last < len(text) and mention.readings


def posed(cells, texts, **flags):
    examples = [
        Example(n, text, None, {"f": cell}, f"row {n}") for n, (cell, text) in enumerate(zip(cells, texts, strict=True))
    ]
    task = Fields.posed_by(examples, TrainOptions(**flags))
    return task.schema[0], [[value.shown for value in task.true_values(one)[0]] for one in examples]


def test_types_are_inferred_from_a_workbook_with_real_dates_and_numbers(tmp_path):
    rows = agreements(30)
    typed = [row | {"signed": datetime.datetime.fromisoformat(row["signed"]), "fee": float(row["fee"])} for row in rows]
    read = [
        list(Fields.read(str(write_sheet(tmp_path / name, own)), TrainOptions().read_options, True))
        for name, own in (("a.xlsx", typed), ("a.csv", rows))
    ]
    task = Fields.posed_by(read[0], TrainOptions())
    assert [(field.type, field.several) for field in task.schema] == [
        ("text", True), ("date", False), ("number", False), ("duration", False), ("choice", False),
    ]  # fmt: skip
    assert list(map(task.true_keys, read[0])) == list(map(task.true_keys, read[1]))
    assert [not task.true_keys(one)[3] for one in read[0]] == [row["term"] == "N/A" for row in rows]


def test_the_document_shows_which_commas_separate_names():
    field, values = posed(
        ["Acme, Inc., Beta LLC", "Gamma, Ltd."], ["Beta LLC buys from Acme, Inc. today", "Gamma, Ltd. sells"]
    )
    assert field.several and values == [["Acme, Inc.", "Beta LLC"], ["Gamma, Ltd."]]


def test_the_order_of_day_and_month_is_settled_by_the_data_or_refused():
    assert posed(["03/04/2020", "25/04/2020"], ["03/04/2020", "25/04/2020"])[1][0] == ["2020-04-03"]
    assert posed(["03/04/2020"], ["on March 4, 2020"])[1] == [["2020-03-04"]]
    with pytest.raises(InputError, match=r"row 0: '03/04/2020'.*--date_order"):
        posed(["03/04/2020"], ["on 03/04/2020"])
    assert posed(["03/04/2020"], ["on 03/04/2020"], date_order="dmy")[1] == [["2020-04-03"]]


@pytest.mark.parametrize(
    "cell",
    ["00123", "#1042", "INV 1042", "1042-AB", "+14155552671", "555 123 4567", "DE89 3704 0044", "1 year 6 months"],
)
def test_what_is_not_one_number_or_duration_is_kept_as_typed(cell):
    field, values = posed([cell], [f"It is {cell} here"])
    assert field.type == "text" and values == [[cell]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["-1.234", "-2.345,50"], ["-1234", "-2345.5"]),
        (["50.00-", "(1,200.00)", "–4"], ["-50", "-1200", "-4"]),
        ([".5", "7 percent"], ["0.5", "7"]),
        (["5k", "-$2.5M", "5m"], ["5000", "-2500000", "5"]),
        (["12 500 kr", "Rs. 500", "R$ 4,50", "USD100"], ["12500", "500", "4.5", "100"]),
        (["2014-05-20T00:00:00.000", "2014-05-21T10:30:00Z"], ["2014-05-20", "2014-05-21"]),
    ],
)
def test_a_cell_is_read_as_the_value_that_it_states(cells, expected):
    assert posed(cells, [f"It is {cell} here" for cell in cells])[1] == [[value] for value in expected]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.234"], "'1.234' in column 'f' is read with a decimal point"),
        (["03/04/2020", "25/04/2020", "26/04/2020", "04/27/2020"], "order dmy, but '04/27/2020' is written another"),
    ],
)
def test_a_convention_that_is_in_doubt_is_reported(cells, message, caplog):
    posed(cells, cells)
    assert message in caplog.text


def test_one_error_cell_leaves_a_column_of_numbers_as_it_is():
    cells = ["#DIV/0!", *map(str, range(100, 107))]
    assert posed(cells, cells)[0].type == "number"


def test_ticks_are_choices_and_a_dash_is_no_value(tmp_path):
    sheet = write_sheet(tmp_path / "a.csv", [{"text": "Some words", "ok": mark} for mark in "✓✗—?"])
    examples = list(Fields.read(str(sheet), TrainOptions().read_options, True))
    task = Fields.posed_by(examples, TrainOptions())
    assert task.schema[0].type == "choice"
    assert [task.true_keys(one)[0] for one in examples] == [{"✓"}, {"✗"}, set(), set()]


def test_a_field_called_id_leaves_the_documents_id_in_the_table():
    row = sheet_row({"id": "a.pdf", "fields": {"id": [{"value": "7", "probability": 0.9}]}})
    assert (row["document.id"], row["id"]) == ("a.pdf", "7")


@pytest.mark.parametrize(
    ("cells", "flags", "message"),
    [
        (["", ""], {}, "'f' is empty in every row"),
        (["Oslo", "Rome"], {}, "row 0: no value of column 'f' occurs.*f=choice"),
        (["12", "soon"], {"field_types": "f=number"}, "row 1: 'soon' in column 'f' is not a number"),
        (["12", "13"], {"field_types": "g=number"}, "the fields are 'f'"),
        (["12", "13"], {"field_types": "f=money"}, "NAME=TYPE"),
    ],
)
def test_a_field_that_cannot_be_learnt_is_refused(cells, flags, message):
    with pytest.raises(InputError, match=message):
        posed(cells, ["pay 12", "pay 13 soon"], **flags)


def test_a_value_that_is_not_found_is_reported_and_still_counts(caplog):
    _, values = posed(["Oslo", "Rome"], ["in Oslo", "in Paris"])
    assert values[1] == ["Rome"] and "1 value(s) were not found" in caplog.text and "'Rome' at row 1" in caplog.text
