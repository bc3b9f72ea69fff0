"""The task that `auto` and `audit` infer from the labels."""

import random

import pytest
from exports import FAULTS
from toys import write_lines

import ernie
from ernie.automl.training_file import read_training_file
from ernie.options import TrainOptions

DRAW = random.Random(0)
QUANTITIES = {
    "signs and exponents": [f"{n / 7:+.3E}" for n in range(-15, 15)],
    "a stray word": [*(n / 7 for n in range(30)), "N/A"],
    "whole amounts": [1000 + 37 * n for n in range(30)],
    "ratings that recur": [n / 10 for n in range(10, 51)] * 10,
    "percentages that recur": [n / 2 for n in range(201)] * 10,
    "rounded temperatures": [round(DRAW.gauss(38, 0.5), 1) for _ in range(3000)],
}
CODES = {
    "scattered": [n / 10 for n in DRAW.sample(range(1000, 9999), 60)] * 10,
    "consecutive": [n / 10 for n in range(2500, 2560)] * 10,
    "uneven": [250.1 + DRAW.randrange(60) for _ in range(600)],
    "leading zeros": [f"{n:03}.9" for n in range(30)] * 2,
    "whole": list(range(60)) * 3,
}


def task_of(path):
    return read_training_file(TrainOptions(train_set=str(path)))[0].name


def with_labels(folder, labels):
    return write_lines(folder / "a.jsonl", [{"text": f"w{n}", "label": label} for n, label in enumerate(labels)])


def test_one_label_with_an_exponent_leaves_a_regression():
    assert task_of(FAULTS / "exponent.jsonl") == "regression"


@pytest.mark.parametrize("kind", [*QUANTITIES, *CODES])
def test_quantities_are_told_from_codes_without_a_question(kind, tmp_path, caplog):
    task = task_of(with_labels(tmp_path, (QUANTITIES | CODES)[kind]))
    assert task == ("classification" if kind in CODES else "regression")
    assert "Is it for" not in caplog.text
    assert ("give --task regression" if kind in CODES else "give --task classification") in caplog.text


def test_rows_of_two_bits_are_refused():
    with pytest.raises(ernie.InputError, match="line 1: the labels are a row of 0s and 1s"):
        task_of(FAULTS / "two_hot.jsonl")


@pytest.mark.parametrize(
    "cells",
    [[[True, False], [True, True]], ["1,0", "0,0"], ["[1. 0.]", "[1. 1.]"], [[1, -1], [1, 1]], [[0.9, 0.1], [0, 1]]],
    ids=str,
)
def test_vectors_are_refused_however_they_are_written(cells, tmp_path):
    options = TrainOptions(train_set=str(with_labels(tmp_path, cells)), task="multi_label")
    with pytest.raises(ernie.InputError, match="line 1: the labels are a row of 0s and 1s"):
        read_training_file(options)


@pytest.mark.parametrize("cells", [[[1, 0], [0], [1]], [[1, 0], [1, 2]]], ids=str)
def test_lists_of_numbered_labels_are_no_vectors(cells, tmp_path):
    assert task_of(with_labels(tmp_path, cells)) == "multi_label"
