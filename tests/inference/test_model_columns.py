"""Input that lacks a column which the model was trained on."""

import pytest
from exports import saved
from helpers import tiny_flags
from toys import topics, write_lines

import ernie
from reader import ReadOptions, read_records

ROWS = [row | {"country": "w7", "price": 5} for row in topics(30)]
COLUMNS = "text,country,price"
NO_PRICE = r"trained with --text_column 'text,country,price'.* do not include 'price'\. Add"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("columns")
    lacking = [{name: cell for name, cell in row.items() if name != "price"} for row in ROWS]
    return write_lines(folder / "whole.jsonl", ROWS), write_lines(folder / "lacking.jsonl", lacking)


@pytest.fixture(scope="module")
def model(files):
    folder = files[0].parent
    ernie.train(**tiny_flags("ernie", (files[0], None), folder, text_column=COLUMNS, max_steps=1))
    return folder / "run/best"


@pytest.mark.parametrize("command", ["evaluate", "predict", "suggest", "embed", "train"])
def test_every_command_names_the_missing_column(command, model, files, tmp_path):
    flags = {
        "evaluate": {"input": files[1]},
        "embed": {"input": files[1], "output": tmp_path / "a.npy"},
        "train": {"test_set": files[1], "checkpoints": tmp_path / "run"},
    }.get(command, {"input": files[1], "output": tmp_path / "a.jsonl"})
    with pytest.raises(ernie.InputError, match=NO_PRICE):
        getattr(ernie, command)(model=model, skip_bad_rows=True, **flags)


def test_a_blend_names_it_too_and_a_flag_overrides_the_models_columns(files, tmp_path):
    ernie.auto(train_set=files[0], text_column=COLUMNS, checkpoints=tmp_path, time_limit=1)
    with pytest.raises(ernie.InputError, match=NO_PRICE):
        ernie.evaluate(model=tmp_path, input=files[1])
    assert ernie.evaluate(model=tmp_path, input=files[1], text_column="text,country")["documents"] == 30


def read(folder, header, labelled=True, **trained):
    path = saved(folder, f"{header}\n{','.join('1' for _ in header.split(','))}\n")
    return list(read_records(path, ReadOptions(preferred=trained), labelled=labelled))


@pytest.mark.parametrize(
    ("header", "trained", "message"),
    [
        ("text,label", {"text_column": COLUMNS}, "do not include 'country', 'price'"),
        ("text,text_b,label", {"text_b_column": "text_b,note"}, "do not include 'note'"),
        ("text,a,b,label", {"label_column": "a,b,c"}, "do not include 'c'"),
        ("text,price,Price,label", {"text_column": "text,price"}, "several columns are named 'price'"),
    ],
)
def test_a_part_of_the_columns_is_refused(header, trained, message, tmp_path):
    with pytest.raises(ernie.InputError, match=message):
        read(tmp_path, header, **trained)


@pytest.mark.parametrize(
    ("header", "labelled", "trained", "warning"),
    [
        ("id,text,label", True, {"text_column": "clause", "label_column": "kind", "id_column": "key"}, None),
        ("text,a", False, {"label_column": "a,b"}, None),
        ("text", None, {"label_column": "kind"}, None),
        ("body,label", True, {"text_column": "summary"}, "do not include 'summary'"),
        ("text,clause_text,label", True, {"text_column": "clause"}, "do not include 'clause'"),
        ("text,label", True, {"text_column": "title,body"}, "do not include 'title', 'body'"),
        ("text,rating", True, {"label_column": "sentiment"}, "do not include 'sentiment'"),
    ],
)
def test_a_usual_column_stands_in_with_a_warning_if_in_doubt(header, labelled, trained, warning, tmp_path, caplog):
    assert len(read(tmp_path, header, labelled, **trained)) == 1
    assert warning in caplog.text if warning else "trained with" not in caplog.text
