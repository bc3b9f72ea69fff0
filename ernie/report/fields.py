"""The report's row for each field, with its most confident mistakes quoted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ernie.linear.comparison import Comparison
from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.fields.text import FieldText

MISTAKES = 3  # for each field
CONTEXT, MAX_QUOTED = 100, 300  # characters on either side of a value, and of the value


class Quote(NamedTuple):
    role: str
    before: str
    value: str
    after: str


class FieldMistake(NamedTuple):
    id: str | int
    expected: str
    found: str
    confidence: float
    quotes: list[Quote]


class FieldRow(NamedTuple):
    name: str
    type: str
    count: int  # type: ignore[assignment]  # of true values
    scores: dict[str, float]
    baseline: float | None  # the lookup's F1
    wrong: int  # documents
    mistakes: list[FieldMistake]


def field_rows(
    task: Fields,
    examples: Sequence[Example],
    answers: Sequence[Prediction],
    metrics: dict[str, Any],
    comparison: Comparison | None,
) -> list[FieldRow]:
    pairs, rows = list(zip(examples, answers, strict=True)), []
    counts = [task.counts(*pair) for pair in pairs]
    for number, field in enumerate(task.schema):
        wrong = [pair for pair, own in zip(pairs, counts, strict=True) if own[number].min() < own[number].max()]
        wrong.sort(key=lambda pair: -_confidence(task, number, *pair))
        mistakes = [_mistake(task, number, *pair) for pair in wrong[:MISTAKES]]
        baseline = comparison["lookup"]["fields"][field.name]["f1"] if comparison else None
        count = sum(int(own[number, 2]) for own in counts)
        rows.append(
            FieldRow(field.name, field.type, count, metrics["fields"][field.name], baseline, len(wrong), mistakes)
        )
    return rows


def _confidence(task: Fields, number: int, example: Example, answer: Prediction) -> float:
    outcomes = task.outcomes(example, answer)
    return max((entry["probability"] for own, entry, right in outcomes if own == number and not right), default=0.0)


def _mistake(task: Fields, number: int, example: Example, answer: Prediction) -> FieldMistake:
    field, text, true = task.schema[number], FieldText(example.text), task.true_values(example)[number]
    given = {field.key_of(entry["value"]): entry for entry in answer["fields"][field.name]}
    keys = {value.key for value in true}
    places = [
        ("Predicted", one["start"], one["end"]) for key, one in given.items() if key not in keys and "start" in one
    ][:1]
    missed = (span for value in true if value.key not in given for span in field.locate(value, text)[:1])
    places += [("Expected", *text.characters(*span)) for span in list(missed)[:1]]
    quotes = [
        Quote(
            role,
            example.text[max(start - CONTEXT, 0) : start],
            example.text[start:end][:MAX_QUOTED],
            example.text[end : end + CONTEXT],
        )
        for role, start, end in places
    ]
    expected, found = "; ".join(value.shown for value in true), "; ".join(one["value"] for one in given.values())
    return FieldMistake(example.id, expected, found, _confidence(task, number, example, answer), quotes)
