"""Classes and lists of labels, as annotation tools and spreadsheets export them."""

import json

import numpy as np
import pytest
from exports import FAULTS, SEEDED, annotation, as_csv, as_json_lines, label_studio, labels, read, saved
from helpers import VOCABULARY
from hypothesis import given
from hypothesis import strategies as st

from ernie import InputError
from reader import ClassifyReader, read_records

ORDERS = [
    ["billing"],
    ["delivery"],
    ["quality"],
    ["billing", "delivery"],
    ["delivery", "quality"],
    ["billing", "quality"],
]
TEXTS = st.lists(st.sampled_from(["so", '"good"', "a, b", "x;y", "好", "😀"]), min_size=1, max_size=4).map(" ".join)


def rows_with(names, least=0):
    row = st.tuples(TEXTS, st.lists(st.sampled_from(names), min_size=least, max_size=3, unique=True).map(sorted))
    return st.lists(row, max_size=4).map(lambda rows: [("first", sorted(names[:2])), *rows])


def table(cell_of):
    return lambda rows: as_csv([("text", "label"), *((text, cell_of(names)) for text, names in rows)])


def choices(form):
    return lambda rows: label_studio(form, "why", [(text, [{"choices": own}] if own else []) for text, own in rows])


LISTS = {
    "doccano JSONL": lambda rows: as_json_lines({"id": 1, "text": t, "label": own, "Comments": []} for t, own in rows),
    "older doccano JSON": lambda rows: json.dumps([{"id": 1, "data": text, "label": own} for text, own in rows]),
    **{f"Label Studio {form}": choices(form) for form in ("JSON", "JSON_MIN", "CSV", "TSV")},
    "pandas list": table(str),
    "pandas tuple": table(lambda names: str(tuple(names))),
    "pandas set": table(lambda names: str(set(names))),
    "NumPy array": table(lambda names: str(np.array(names))),
    "NumPy repr": table(lambda names: repr(np.array(names, object))),
    "NumPy scalars": table(lambda names: str(list(np.array(names)))),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("labels")


def pairs(task, path, **options):
    return [(example.text, example.label) for example in read(task, path, **options)]


@pytest.mark.parametrize("form", LISTS)
@SEEDED
@given(rows_with(["late, damaged", "a|b", "it's", "a#b", "a", "b", "体育"]))
def test_the_items_of_a_list_come_back_whole(folder, form, rows):
    assert pairs("multi_label", saved(folder, LISTS[form](rows))) == rows
    singles = [(text, own[:1]) for text, own in rows if own]
    assert pairs("classification", saved(folder, LISTS[form](singles))) == [(text, own[0]) for text, own in singles]
    with pytest.raises(InputError, match="--task multi_label"):
        read("classification", saved(folder, LISTS[form](rows)))


@pytest.mark.parametrize("form", ["JSON", "JSON_MIN", "CSV"])
def test_read_records_gives_label_studios_choices(form, tmp_path):
    path = saved(tmp_path, choices(form)([("one", ["a"]), ("two", ["a", "b"])]))
    assert [record.label for record in read_records(path)] == ["a", "a|b"]


@SEEDED
@given(rows_with(["a", "b", "news##sport", "体育"]), st.sampled_from(["#", "/", " + ", ";", " "]))
def test_joined_labels_fasttext_and_columns_of_0_and_1_come_back(folder, rows, mark):
    assert pairs("multi_label", saved(folder, table(mark.join)(rows)), label_separator=mark) == rows
    lines = [" ".join([*(f"__label__{name}" for name in own), text]) for text, own in rows]
    assert pairs("multi_label", saved(folder, "\n".join(lines))) == rows
    names = ["b", "a", "news##sport", "体育"]
    content = as_csv([("text", *names), *((text, *(float(name in own) for name in names)) for text, own in rows)])
    assert pairs("multi_label", saved(folder, content), label_column=",".join(names)) == rows


@pytest.mark.parametrize(
    ("name", "options"), [("ls_choices.csv", {}), ("fasttext.txt", {}), ("doccano_hash.csv", {"label_separator": "#"})]
)
def test_exports_of_several_labels(name, options):
    assert labels("multi_label", FAULTS / name, **options) == ORDERS * 2
    assert read("multi_label", FAULTS / name, **options)[3].text.startswith("Order 103: I was")


@pytest.mark.parametrize("name", ["doccano_multi.jsonl", "doccano_hash.csv", "ls_choices.csv", "fasttext.txt"])
def test_several_labels_are_not_taken_for_classes(name):
    with pytest.raises(InputError, match=r"line [45]: .*'billing', 'delivery'.*--task multi_label"):
        read("classification", FAULTS / name, skip_bad_rows=True)
    with pytest.raises(InputError, match="--task multi_label"):
        ClassifyReader(VOCABULARY).data_generator(FAULTS / name, 2)


@pytest.mark.parametrize("mark", "#/+& ")
@pytest.mark.parametrize("first", [0, 3], ids=["some alone", "none alone"])
def test_labels_joined_by_an_unknown_mark_are_refused(mark, first, tmp_path):
    cells = ["a", "b", "c", f"a{mark}b", f"b{mark}c", f"c{mark}a"][first:]
    path = saved(tmp_path, table(str)([("x", cell) for cell in cells]))
    with pytest.raises(InputError, match="--label_separator") as refusal:
        read("multi_label", path)
    assert f"--label_separator {mark!r}" in str(refusal.value)
    assert labels("multi_label", path, label_separator="none") == [[cell] for cell in cells]
    assert labels("classification", path, label_separator="none") == cells


@pytest.mark.parametrize(
    "cells", [["a", "b", "a##b"], ["FOOD#PRICE", "FOOD#TASTE", "DRINK#PRICE"], ["C", "C#", "C++"], ["1", "2", "1.2"]]
)
def test_names_with_a_mark_stay_whole(cells, tmp_path):
    path = saved(tmp_path, table(str)([("x", cell) for cell in cells]))
    assert labels("classification", path) == cells
    assert labels("multi_label", path) == [[cell] for cell in cells]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a, b", '["a, b", "c"]'], "line 3: 'a, b' is one item of a list"),
        (["['a' 'b' ... 'z']"], "line 2: .*cut short"),
        (['{"choices": ["a", "b"'], "line 2: .*cut short"),
        (['{"who": "me"}'], "line 2: .*not a list of labels"),
        (["[True, False, True]"], "line 2: .*0s and 1s"),
        (['[[0, 1, "X"]]'], "line 2: .*--task token_labelling"),
    ],
)
def test_cells_in_doubt_are_refused(cells, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read("multi_label", saved(tmp_path, table(str)([("x", cell) for cell in cells])))


def test_two_separators_and_numbers_for_classes_get_a_warning(tmp_path, caplog):
    read("multi_label", saved(tmp_path, table(str)([("x", "Sales, Europe|Support")])))
    read("classification", saved(tmp_path, table(str)([("x", number / 7) for number in range(30)])))
    assert "split at each of ',', '|'" in caplog.text and "--task regression" in caplog.text


def test_a_column_for_each_label_is_offered_and_read(tmp_path):
    path = FAULTS / "onehot_cols.csv"
    with pytest.raises(InputError, match="--label_column billing,delivery,damage"):
        read("multi_label", path)
    assert labels("multi_label", path, label_column="billing,delivery,damage")[2:4] == [["damage"], ORDERS[3]]
    path = saved(tmp_path, "text,billing,quality\nx,1,0\ny,0,1\nz,0,2\n")  # `quality` is a usual name for the labels
    with pytest.raises(InputError, match=r"line 4: .*'2' under 'quality'"):
        read("classification", path, label_column="billing,quality")
    with pytest.raises(InputError, match="--label_column billing,quality"):
        read("multi_label", saved(tmp_path, "text,billing,quality\nx,1,0\ny,0,1\n"))
    assert labels("classification", path, label_column="billing,quality") == ["billing", "quality"]


def test_label_studios_skipped_and_disputed_tasks_are_bad_rows(tmp_path, caplog):
    yes, no = ([{"choices": [name]}] for name in ("yes", "no"))
    annotations = [
        [annotation("ok", no, was_cancelled=True), annotation("ok", yes), annotation("ok", yes)],
        [],
        [annotation("ok", yes), annotation("ok", no)],
        [annotation("ok", yes), annotation("ok", no, ground_truth=True)],
        [annotation("ok", [{"taxonomy": [["news", "sport"]]}])],
    ]
    tasks = [{"id": n, "data": {"text": "x", "label": "old"}, "annotations": own} for n, own in enumerate(annotations)]
    path = saved(tmp_path, json.dumps(tasks))
    assert labels("multi_label", path, skip_bad_rows=True) == [["yes"], ["no"], ["news##sport"]]
    assert "(item 2): the label (column 'label') has no annotation" in caplog.text
    assert "(item 3): the label (column 'label') differs between annotators" in caplog.text
    assert [example.id for example in read("classification", path, labelled=False)] == list("01234")


def test_fasttext_with_labels_last_and_doccanos_comments(tmp_path):
    path = saved(tmp_path, "good, really __label__pos\n__label__neg\tbad __comment__unsure\n")
    assert pairs("classification", path) == [("good, really", "pos"), ("bad", "neg")]
    assert labels("classification", saved(tmp_path, "label\ttext\n__label__a\tx\n")) == ["__label__a"]
