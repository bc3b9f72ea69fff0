"""Answers that a blend has marked as out of scope."""

import csv

import numpy as np
import pytest

from ernie.inference.writers import write_answers
from ernie.tasks import Example
from ernie.tasks.classification import Classification
from ernie.tasks.multi_label import MultiLabel


@pytest.mark.parametrize("task", [Classification(["a", "b"], "mean"), MultiLabel(["a", "b"], "mean", False, [0.5] * 2)])
def test_they_are_neither_accepted_nor_evidence_but_lower_the_coverage(task):
    def rows(label, count, in_scope):
        example = Example(0, "x", None, [label] if isinstance(task, MultiLabel) else label, "")
        return [(example, task.prediction(np.array([5.0, -5])) | {"in_scope": in_scope})] * count

    examples, answers = zip(*rows("a", 75, True), *rows("b", 25, False), strict=True)
    decided = task.accepting(0.9, examples, answers)
    metrics = decided.metrics(examples, list(map(decided.restated, answers)))
    assert decided.acceptance["coverage"] == 0.75
    assert list(metrics.items())[-3:] == [("coverage", 0.75), ("accepted_precision", 1), ("out_of_scope", 0.25)]
    marked = decided.prediction(np.array([5.0, -5])) | {"in_scope": False, "scope_score": 0.0}
    assert list(decided.restated(marked)) == list(marked)
    assert decided.restated(marked)["accepted"] in (False, {"a": False})

    examples, answers = zip(*rows("a", 10, True), *rows("a", 90, False), strict=True)
    assert task.accepting(0.9, examples, answers).acceptance["coverage"] == 0


@pytest.mark.parametrize("ranked", [False, True])
def test_their_columns_come_last(tmp_path, ranked):
    answer = {"id": 0, "label": "a", "probabilities": {"a": 1}, "in_scope": True, "scope_score": 0.5, "segments": []}
    write_answers([answer], str(tmp_path / "a.tsv"), ranked)
    assert next(csv.reader((tmp_path / "a.tsv").open(), delimiter="\t"))[-2:] == ["in_scope", "scope_score"]
