"""Label Studio's flat exports and doccano's fastText export."""

import json

import pytest
from exports import annotation, as_csv, labels, read, saved

from tokenization.errors import InputError


def flat(form, rows):
    """`rows` holds each annotation's task, imported columns and answers."""
    marks = ({"annotator": 1, "annotation_id": number + 1, "lead_time": number / 2} for number in range(len(rows)))
    rows = [{"text": f"t{task}", **data, "id": task, **answers, **next(marks)} for task, data, answers in rows]
    if form == "JSON_MIN":
        return json.dumps(rows)
    names = sorted(rows[0])
    cells = ([json.dumps(row[name]) if isinstance(row[name], dict) else row[name] for name in names] for row in rows)
    return as_csv([names, *cells])


@pytest.mark.parametrize(("form", "control"), [("JSON_MIN", "sentiment"), ("JSON_MIN", "mood"), ("CSV", "sentiment")])
def test_an_imported_label_does_not_pass_for_the_annotators(form, control, tmp_path):
    path = saved(tmp_path, flat(form, [(0, {"label": "old"}, {control: "good"})]))
    with pytest.raises(InputError, match=f"'label' may have been imported.*'{control}'.*--label_column"):
        read("classification", path)
    assert labels("classification", path, label_column=control) == ["good"]
    assert labels("classification", path, label_column="label") == ["old"]
    assert len(read("classification", path, labelled=False)) == 1


def test_other_imported_columns_are_named_only_where_the_export_cannot_tell(tmp_path, caplog):
    rows = [(0, {"source": "web"}, {"label": "good"})]
    assert labels("classification", saved(tmp_path, flat("JSON_MIN", rows))) == ["good"] and not caplog.text
    assert labels("classification", saved(tmp_path, flat("CSV", rows))) == ["good"] and "'source'" in caplog.text


@pytest.mark.parametrize("form", ["JSON_MIN", "CSV"])
def test_several_annotations_are_read_as_in_the_full_export(form, tmp_path, caplog):
    answers = [(0, ["a"]), (1, ["a"]), (2, ["a", "b"]), (0, ["a"]), (1, ["b"]), (2, ["b", "a"])]
    rows = [(task, {}, {"why": {"choices": own} if own[1:] else own[0]}) for task, own in answers]
    results = [[annotation("why", [{"choices": own}]) for task, own in answers if task == n] for n in range(3)]
    full = json.dumps([{"id": n, "data": {"text": f"t{n}"}, "annotations": own} for n, own in enumerate(results)])
    for content in (flat(form, rows), full):
        caplog.clear()
        found = read("multi_label", saved(tmp_path, content), skip_bad_rows=True)
        assert [(one.id, one.label) for one in found] == [("0", ["a"]), ("2", ["a", "b"])]
        assert "differs between annotators" in caplog.text


def test_an_export_that_was_saved_from_a_spreadsheet(tmp_path):
    content = "Annotation ID,Annotator,ID,Lead Time,Label,Text\n1,1,7,2,good,a b\n2,2,7,3,good ,a\xa0b\n"
    assert labels("classification", saved(tmp_path, content)) == ["good"]


def test_joined_exports_may_use_an_id_twice(tmp_path):
    rows = [(0, {"text": "one"}, {"label": "a"}), (0, {"text": "two"}, {"label": "b"})]
    assert labels("classification", saved(tmp_path, flat("JSON_MIN", rows))) == ["a", "b"]


@pytest.mark.parametrize("text", ["review number {}", "word{} and more"])
@pytest.mark.parametrize(
    ("names", "named"),
    [
        (["Very good", "Very bad", "Neutral"], "'Very bad', 'Very good'."),
        (["Late delivery __label__Billing", "Neutral"], "'Late delivery'."),
        (["Good", "Bad"], None),
    ],
)
def test_labels_with_spaces_in_fasttext_are_named(names, named, text, tmp_path, caplog):
    lines = [f"__label__{name} {text.format(number)}\n" for number, name in enumerate(names * 4)]
    read("multi_label", saved(tmp_path, "".join(lines)))
    assert (f"spaces: {named}" in caplog.text and "Export JSON Lines" in caplog.text) if named else not caplog.text
