"""Label Studio's export of spans, read as a sheet of values."""

import json

import pytest
from exports import annotation, label_studio, labels, saved

from tokenization.errors import InputError

TEXT = "📦 Ada Lee\r\nLtd paid 5 to Bo."


def span(label, passage, written=None):
    start = TEXT.index(passage)
    return {
        "start": start,
        "end": start + len(passage),
        "text": passage if written is None else written,
        "labels": [label],
    }


@pytest.mark.parametrize("form", ["JSON", "JSON_MIN", "CSV"])
def test_each_label_is_a_field_even_one_of_the_last_row(form, tmp_path):
    parties = [span("Party", "Ada Lee\r\nLtd", "Ada Lee\\n\\nLtd"), span("Party", "Bo", "")]
    rows = [(TEXT, parties), *[(TEXT, [])] * 120, (TEXT, [span("ID", "5")])]
    path = saved(tmp_path, label_studio(form, "label", rows), "export.csv" if form == "CSV" else "export.json")
    found = labels("fields", path)
    assert found[:2] == [{"Party": ["Ada Lee Ltd", "Bo"], "ID": []}, {"Party": [], "ID": []}]
    assert found[-1] == {"Party": [], "ID": ["5"]}


def test_choices_are_fields_and_imported_columns_only_if_named(tmp_path):
    results = annotation("marks", [span("fee", "5")])["result"] + annotation("risk", [{"choices": ["low"]}])["result"]
    task = {"id": 1, "data": {"text": TEXT, "source": "mail", "fee": "9"}, "annotations": [{"result": results}]}
    path = saved(tmp_path, json.dumps([task]), "export.json")
    assert labels("fields", path) == [{"risk": ["low"], "fee": ["5"]}]
    assert labels("fields", path, label_column="source,fee") == [{"source": "mail", "fee": ["5"]}]


def test_an_unannotated_or_disputed_task_is_a_bad_row(tmp_path):
    marks = annotation("marks", [span("fee", "5")])["result"]
    low, high = ({"result": marks + annotation("risk", [{"choices": [one]}])["result"]} for one in ("low", "high"))
    for annotations, cause in (([], "no annotation"), ([low, high], "differs between annotators")):
        tasks = [{"id": n, "data": {"text": TEXT}, "annotations": own} for n, own in enumerate(([low], annotations))]
        with pytest.raises(InputError, match=cause):
            labels("fields", saved(tmp_path, json.dumps(tasks), "export.json"))
