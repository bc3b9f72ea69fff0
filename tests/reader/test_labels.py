from itertools import count

import pytest

from reader.labels import LabelSet, infer_labels, read_label_map
from tokenization.errors import InputError


def test_integers_are_in_numeric_order_and_names_sorted():
    assert infer_labels(["10", "2", "-1", "2"]) == ["-1", "2", "10"]
    assert infer_labels(["pos", "neg", "pos"]) == ["neg", "pos"]


def test_names_that_differ_by_case_get_a_warning(caplog):
    assert infer_labels(["pos", "Pos", "neg"]) == ["Pos", "neg", "pos"]
    assert "'Pos', 'pos'" in caplog.text


@pytest.mark.parametrize("cells", [[], ["pos", "pos"]])
def test_fewer_than_two_labels_are_refused(cells):
    with pytest.raises(InputError, match="at least two"):
        infer_labels(cells)


def test_endless_labels_are_refused_without_reading_on():
    with pytest.raises(InputError, match=r"100,000 .*--label_column"):
        infer_labels(map(str, count()))


def test_a_cell_is_a_name_or_an_id():
    labels = LabelSet(["neg", "pos"])
    assert (len(labels), labels.names) == (2, ["neg", "pos"])
    assert [labels.index(cell, "here") for cell in ("pos", "0", "1.0")] == [1, 0, 1]


def test_numbers_are_not_ids_where_they_are_names():
    stars = LabelSet(["1", "2", "3"])
    assert stars.index("1", "here") == 0
    with pytest.raises(InputError, match="unknown label '0'"):
        stars.index("0", "here")


@pytest.mark.parametrize(("cell", "hint"), [("poss", "mean 'pos'"), ("POS", "mean 'pos'"), ("2", "0 to 1")])
def test_an_unknown_label_lists_the_valid_ones(cell, hint):
    with pytest.raises(InputError, match=f"a.tsv, line 3: .*'neg', 'pos'.*{hint}"):
        LabelSet(["neg", "pos"]).index(cell, "a.tsv, line 3")


def test_a_label_map_is_ordered_by_id(tmp_path):
    (tmp_path / "map.json").write_text('{"财经": 1, "体育": "0"}', encoding="utf-8-sig")
    assert read_label_map(tmp_path / "map.json") == ["体育", "财经"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        ('{"a": 0,\n}', "not valid JSON"),
        ('["a", "b"]', "not a JSON object"),
        ('{"a": 0}', "needs 2"),
        ('{"0": "a", "1": "b"}', "not a whole number"),
        ('{"a": false, "b": true}', "not a whole number"),
        ('{"a": 0, "b": 0}', "same id"),
        ('{"a": 0, "a": 1}', "listed twice"),
        ('{"a": 1, "b": 2}', "from 0 to 1"),
    ],
)
def test_a_bad_label_map_is_refused(tmp_path, content, message):
    if content:
        (tmp_path / "map.json").write_text(content)
    with pytest.raises(InputError, match=f"{message}.*--label_map_config"):
        read_label_map(tmp_path / "map.json")


@pytest.mark.parametrize("slip", ["POS", "pos.", "ｐｏｓ"])
def test_a_label_typed_in_another_way_is_warned_of(slip, caplog):
    assert len(infer_labels(["neg", "pos", slip])) == 3
    assert repr(slip) in caplog.text
