"""`ernie audit --task fields`: every cell of the sheet, by how doubtful it is."""

from collections.abc import Iterator, Sequence
from typing import Any

from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.fields.answers import listed
from ernie.tasks.fields.text import FieldText

SUSPECT_SCORE = 0.75


def doubtful_cells(
    task: Fields, examples: Sequence[Example], answers: Sequence[Prediction]
) -> Iterator[dict[str, Any]]:
    """`score` is the probability of the likeliest fault: a typed value is wrong, or a right one is missing."""
    for example, answer in zip(examples, answers, strict=True):
        text = FieldText(example.text)
        for field, typed in zip(task.schema, task.true_values(example), strict=True):
            chances = {field.key_of(one["value"]): one["probability"] for one in listed(answer, field.name)}
            suggested, keys = answer["fields"][field.name], {value.key for value in typed}
            missing = max((chance for key, chance in chances.items() if key not in keys), default=0.0)
            found = None if field.choices or not typed else all(field.locate(value, text) for value in typed)
            wrong = max((1 - chances.get(key, 0.0) for key in keys), default=0.0)
            # That the models find nothing says less against a value than that they find another.
            score = 1.0 if found is False else max(wrong * (1 + missing) / 2, missing * (field.several or not typed))
            yield {
                "id": example.id,
                "field": field.name,
                "value": "; ".join(value.shown for value in typed),
                "suggested": "; ".join(one["value"] for one in suggested),
                "score": score,
                "suspect": score >= SUSPECT_SCORE,
                "found": found,
                "place": example.place,
            }
