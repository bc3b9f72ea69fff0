"""Labels as spreadsheets, pandas and NumPy write them are read rightly, or refused."""

import csv
import json

import numpy as np
import pytest
from ernie.tasks.literals import literal_in
from exports import read
from helpers import tiny_flags, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import write_lines

import ernie


def write_csv(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text("ab '\"\\,[]中\n", max_size=6), max_size=30))
def test_a_list_of_texts_comes_back_whoever_wrote_it(texts):
    for cell in (json.dumps(texts), str(texts), str(np.array(texts))):
        assert literal_in(cell) == texts


@pytest.mark.parametrize("cell", ["[sic]", "[...]", "{1}", "[1] and [2]", "[" * 5000 + "]" * 5000, "{[]: 1}", ""])
def test_other_cells_stay_text(cell):
    assert literal_in(cell) is None


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("['sport' 'news']", ["news", "sport"]),
        ("[sport, news]", ["news", "sport"]),
        ("[ 3 17]", ["17", "3"]),
        ("[3. 7.]", ["3", "7"]),
        ("[urgent]", ["[urgent]"]),
        ("[a], [b]", ["[a]", "[b]"]),
    ],
)
def test_several_labels_in_brackets(cell, names, tmp_path):
    assert read("multi_label", write_csv(tmp_path / "a.csv", ("text", "labels"), ("w5", cell)))[0].label == names


def test_one_hot_rows_of_two_are_refused(tmp_path):
    path = write_rows(tmp_path / "a.tsv", [(0, "[1, 0]", "w5"), (1, "[0, 1]", "w6")])
    with pytest.raises(ernie.InputError, match="line 2: the labels are a row of 0s and 1s"):
        ernie.train(**tiny_flags("ernie", (path, None), tmp_path, task="multi_label"))


@pytest.mark.parametrize(
    ("column", "flag", "right"), [("answer", None, 1), ("answer", "answer", 1), ("label", None, 2), ("key", "key", 2)]
)
def test_the_columns_name_decides_between_a_choices_text_and_its_number(column, flag, right, tmp_path, caplog):
    path = write_lines(tmp_path / "a.jsonl", [{"context": "w5", "choices": ["1", "2", "3"], column: "2"}])
    assert read("multiple_choice", path, label_column=flag)[0].label == right
    assert "1 answer(s) are one choice's text and another's number" in caplog.text


def test_answers_as_pandas_saves_them(tmp_path, caplog):
    answers = [{"text": ["ada"], "answer_start": [16]}, "ada", "is", "[]"]
    rows = [("q?", "Canada is where ada is", answer) for answer in answers]
    path = write_csv(tmp_path / "a.csv", ("question", "context", "answers"), *rows)
    assert [example.label["span"] for example in read("span_qa", path)] == [[16, 19], [16, 19], [7, 9], None]
    assert "1 answer(s) have no offset and several matches" in caplog.text


def test_questions_with_nothing_to_learn_are_refused(tmp_path):
    path = write_csv(tmp_path / "a.csv", ("question", "context", "answer"), ("w5", "w6 w7", "w8"))
    with pytest.raises(ernie.InputError, match="line 2: 'w8' is not in its context, nor is any other"):
        ernie.train(**tiny_flags("ernie", (path, None), tmp_path, task="span_qa"))


@pytest.mark.parametrize(("task", "column"), [("span_qa", "answer"), ("token_labelling", "spans")])
def test_an_empty_cell_tells_how_to_say_none(task, column, tmp_path):
    with pytest.raises(ernie.InputError, match=r"line 2: the label is missing. Add it, or write \[\]"):
        read(task, write_csv(tmp_path / "a.csv", ("question", "text", column), ("w5", "w6", "")))


def test_a_word_between_tabs_may_hold_a_space(tmp_path):
    (path := tmp_path / "a.conll").write_text("New York\tB-LOC\nis\tO\n")
    [example] = read("token_labelling", path)
    assert (example.text, example.label) == ("New York is", [[0, 8, "LOC"]])


def test_the_usual_column_names_serve_every_task(tmp_path):
    [example] = read("token_labelling", write_csv(tmp_path / "a.csv", ("Doc ID", "文本"), ("007", "你好")), False)
    assert (example.id, example.text) == ("007", "你好")
    path = write_csv(tmp_path / "b.csv", ("uid", "question", "context"), ("x", "w5", "w6"))
    assert read("span_qa", path, False)[0].id == "x"


def test_a_key_that_comes_too_late_is_named_once(tmp_path, caplog):
    plain = {"text": "play jazz", "intent": "Play"}
    path = write_lines(tmp_path / "a.jsonl", [plain] * 100 + [plain | {"slots": [[5, 9, "genre"]]}] * 2)
    read("intent_slot", path)
    assert caplog.text.count("is not read") == 1 and "line 101: 'slots'" in caplog.text


@pytest.mark.parametrize(("factor", "mean"), [(1.5, 2), (100_000, 200_000), (0.001, 0.002)])
def test_a_regression_head_goes_on_only_on_its_own_scale(factor, mean, tmp_path):
    first, second = (
        write_rows(tmp_path / f"{scale}.tsv", [(n, n * scale, f"w{5 + n}") for n in range(5)]) for scale in (1, factor)
    )
    ernie.train(**tiny_flags("ernie", (first, None), tmp_path, task="regression", max_steps=1))
    ernie.train(model=tmp_path / "run", train_set=second, checkpoints=tmp_path / "next", max_steps=1)
    assert ernie.load(tmp_path / "next").spec.task.mean == pytest.approx(mean)
