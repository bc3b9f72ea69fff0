"""Compares the values in an answer with those that a person typed. Two spellings of one value are the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ernie.tasks.base import Example, Prediction, Result, Task
from ernie.tasks.fields.answers import Entry
from ernie.tasks.fields.field import Field
from ernie.tasks.fields.mentions import Value
from ernie.tasks.numerics import f_score
from reader.tables.columns import column_key
from reader.tables.table import excerpt
from tokenization.errors import InputError


@dataclass(frozen=True)
class ScoredFields(Task):
    main_metric = "micro_f1"
    score_name = "F1 per document"

    fields: list[dict[str, Any]]  # the attributes of each `Field`

    @cached_property
    def schema(self) -> list[Field]:
        return [Field(**own) for own in self.fields]

    def cells(self, example: Example) -> dict[str, Any]:
        """A row's cells, by the names of this task's fields."""
        cells = {column_key(name): cell for name, cell in example.label.items()}
        if missing := [field.name for field in self.schema if column_key(field.name) not in cells]:
            raise InputError(f"{example.place}: there is no column for the field {excerpt(missing[0])}. Add it.")
        return {field.name: cells[column_key(field.name)] for field in self.schema}

    def true_values(self, example: Example) -> list[list[Value]]:
        return [
            field.values(cell, example.text)
            for field, cell in zip(self.schema, self.cells(example).values(), strict=True)
        ]

    def true_keys(self, example: Example) -> list[set[str]]:
        return [{value.key for value in own} for own in self.true_values(example)]

    def outcomes(self, example: Example, answer: Prediction) -> Iterator[tuple[int, Entry, bool]]:
        """Each value and each blank of an answer: its field's number, itself, and whether it is right."""
        for number, (field, keys) in enumerate(zip(self.schema, self.true_keys(example), strict=True)):
            yield from ((number, one, field.key_of(one["value"]) in keys) for one in answer["fields"][field.name])
            if field.name in answer["empty"]:
                yield number, answer["empty"][field.name], not keys

    def decisions(self, example: Example, answer: Prediction) -> list[tuple[float, bool]]:
        """For each value that an answer gives, its probability and whether it is right."""
        return [(entry["probability"], right) for _, entry, right in self.outcomes(example, answer) if "value" in entry]

    def counts(self, example: Example, answer: Prediction) -> np.ndarray:
        """[fields, 3]: the values that are right, those given, and the true ones."""
        given = [{field.key_of(one["value"]) for one in answer["fields"][field.name]} for field in self.schema]
        return np.array(
            [(len(own & true), len(own), len(true)) for own, true in zip(given, self.true_keys(example), strict=True)]
        )

    def tally(self, example: Example, answer: Prediction) -> tuple[float, ...]:
        return tuple(self.counts(example, answer).sum(0))

    def main_score(self, total: np.ndarray) -> np.ndarray:
        right, given, true = total
        return 2 * right / np.maximum(given + true, 1)

    def metrics(self, examples: Sequence[Example], answers: Sequence[Prediction]) -> dict[str, Any]:
        counts = np.sum(list(map(self.counts, examples, answers)), 0)
        by_field = {field.name: _scores(*own) for field, own in zip(self.schema, counts.tolist(), strict=True)}
        overall = _scores(*counts.sum(0).tolist())
        metrics = {"micro_f1": overall["f1"], "precision": overall["precision"], "recall": overall["recall"]}
        if any("accepted" in entry for _, entry, _ in self.outcomes(examples[0], answers[0])):
            found = (one for pair in zip(examples, answers, strict=True) for one in self.outcomes(*pair))
            accepted = np.reshape(
                [(number, right) for number, entry, right in found if "value" in entry and entry["accepted"]], (-1, 2)
            )
            metrics |= _acceptance_scores(accepted[:, 1], counts[:, 1].sum())
            for number, own in enumerate(by_field.values()):
                own |= _acceptance_scores(accepted[accepted[:, 0] == number, 1], counts[number, 1])
        return metrics | {"fields": by_field}

    def judge(self, example: Example, answer: Prediction) -> Result:
        """It names only the fields that are wrong."""
        counts, true = self.counts(example, answer), self.true_values(example)
        wrong = [(self.schema[at].name, true[at]) for at, own in enumerate(counts) if own.min() < own.max()]
        expected = "; ".join(f"{name}: {', '.join(one.shown for one in own) or 'none'}" for name, own in wrong)
        found = "; ".join(
            f"{name}: {', '.join(one['value'] for one in answer['fields'][name]) or 'none'}" for name, _ in wrong
        )
        confidence = max(
            (entry["probability"] for _, entry, right in self.outcomes(example, answer) if not right), default=0.5
        )
        return Result(expected, found, float(f_score(*counts.sum(0).tolist())) if wrong else 1.0, confidence)


def _scores(right: int, given: int, true: int) -> dict[str, float]:
    return {
        "precision": right / max(given, 1),
        "recall": right / max(true, 1),
        "f1": float(f_score(right, given, true)),
    }


def _acceptance_scores(right: np.ndarray, given: int) -> dict[str, float]:
    return {"coverage": len(right) / max(int(given), 1)} | (
        {"accepted_precision": float(right.mean())} if len(right) else {}
    )
