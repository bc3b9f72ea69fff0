import pytest

from reader.label_names import read_label_names
from tokenization.errors import InputError

PLAIN = {"Billing": "", "Health, safety": "", "交通": ""}
DESCRIBED = {"Billing": "Invoices, refunds", "Other": ""}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("names.txt", "Billing\nHealth, safety\n交通\n", PLAIN),
        ("names.txt", "\ufeffBilling\r\n\r\n Health, safety \r\n交通", PLAIN),
        ("names.txt", "Labels:\nBilling\nHealth, safety\n交通\n", PLAIN),
        ("names.csv", 'label\nBilling\n"Health, safety"\n交通\n', PLAIN),
        ("names.txt", "Billing\nCategory\nreview\n", {"Billing": "", "Category": "", "review": ""}),
        ("names.csv", 'label,description\nBilling,"Invoices, refunds"\nOther,\n', DESCRIBED),
        ("names.csv", "Our classes\n\nDescription;LABEL;n\nInvoices, refunds;Billing;3\n;Other;4\n", DESCRIBED),
        ("names.tsv", "Billing\tInvoices, refunds\nOther\t\n", DESCRIBED),
        ("names.jsonl", '{"label": "Billing", "description": "Invoices, refunds"}\n{"label": "Other"}\n', DESCRIBED),
    ],
)
def test_names_as_people_type_them(name, content, expected, tmp_path):
    (tmp_path / name).write_text(content, encoding="utf-8", newline="")
    assert list(read_label_names(tmp_path / name).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sport, politics, weather\n", "one name a line"),
        ("Sport\nWeather\nsport\n", "line 3: 'sport' is listed at .*line 1"),
        ("label\tdescription\nSport\t\n\tRain\n", "line 3: the name is empty"),
        ("code\tdescription\nS\tSport\nW\tWeather\n", "is named label"),
        ("Sport\n" + "word " * 100, "too long for the name"),
    ],
)
def test_a_doubtful_file_is_refused(content, message, tmp_path):
    (tmp_path / "names.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_label_names(tmp_path / "names.txt")
