"""`check` reads what training reads, for every task."""

import pytest
from exports import FAULTS, read, saved

import ernie
from ernie.cli import main
from ernie.tasks import TASKS

SOUND = {
    "classification": '"label": "a"',
    "regression": '"label": 1.5',
    "multi_label": '"label": ["a", "b"]',
    "span_qa": '"question": "q", "answer": "w5"',
    "token_labelling": '"spans": [[0, 2, "X"]]',
    "intent_slot": '"intent": "a", "slots": [[0, 2, "X"]]',
    "multiple_choice": '"choices": ["a", "b"], "label": 1',
}


@pytest.mark.parametrize("task", TASKS)
def test_both_find_the_same_bad_rows(task, tmp_path, capsys):
    rows = [f'{{"text": "{text}", {SOUND.get(task, SOUND["classification"])}}}' for text in ("w5 a", "", "w5 b")]
    path = saved(tmp_path, "\n".join([*rows, "{cut"]), "a.jsonl")
    [file] = ernie.check(path, task=task)["files"]
    assert file["documents"] == len(read(task, path, skip_bad_rows=True)) == 2
    bad = [
        case["line"] for kind in ("bad_row", "empty_text") for case in file["problems"].get(kind, {}).get("first", ())
    ]
    assert sorted(bad) == [2, 4]
    assert main(["check", str(path), "--task", task]) == 0 and "2 unusable rows" in capsys.readouterr().out


def test_rows_that_nobody_labelled_are_bad_in_both():
    path = FAULTS / "doccano_unlabelled.jsonl"
    assert [case["line"] for case in ernie.check(path)["files"][0]["problems"]["bad_row"]["first"]] == [10, 11, 12]
    with pytest.raises(ernie.InputError, match=r"line 10: the label .* is empty.*--skip_bad_rows"):
        read("classification", path)


def test_each_label_is_counted_and_a_regressions_are_checked(tmp_path):
    [file] = ernie.check(FAULTS / "ls_choices.csv", task="multi_label")["files"]
    assert file["labels"] == {"billing": 6, "delivery": 6, "quality": 6}
    [file] = ernie.check(saved(tmp_path, "text\tlabel\na\t1.5\nb\t1,5\n"), task="regression")["files"]
    assert file["problems"]["bad_label"]["first"] == [{"line": 3, "detail": "'1,5'"}]


def test_a_problem_in_a_folder_names_the_files(tmp_path, capsys):
    first, second = (saved(tmp_path, "same", name) for name in ("neg/a.txt", "pos/b.txt"))
    assert main(["check", str(tmp_path), "--baseline_tokens", "0"]) == 0
    assert f"{second}: same as {first}" in capsys.readouterr().out
