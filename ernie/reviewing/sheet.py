"""The finished sheet: every row of the input with its answer, and whose answer that is."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ernie.inference.workbook import MAX_CELL
from ernie.inference.writers import write_answers
from ernie.reviewing.decisions import Row, document_cells
from ernie.reviewing.material import Material, Value
from ernie.reviewing.progress import Progress
from ernie.reviewing.starting_model import is_accepted
from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields

FORMATS = ("xlsx", "csv", "jsonl")
PERSON, INPUT, MODEL = "person", "input", "model"


def write_sheet(
    progress: Progress,
    answer: Callable[[Iterable[Example]], Iterator[Prediction]],
    path: Path,
    report: Callable[[float], None],
) -> None:
    """`report` is told the share that is done."""
    material = progress.material
    cells = {
        number: _cells(material, value, PERSON if number in progress.decided else INPUT)
        for number, value in progress.labels.items()
    }
    numbers = [number for number in range(len(material.documents)) if number not in cells]
    for done, (number, found) in enumerate(
        zip(numbers, answer(material.documents[one] for one in numbers), strict=True)
    ):
        cells[number] = _model_cells(material, found)
        report(done / len(numbers))
    is_short = path.suffix == ".jsonl" or all(
        len(text or "") <= MAX_CELL for one in material.documents for text in (one.text, one.text_b)
    )

    def row(name: str | int, number: int) -> Row:
        example, answered = material.documents[number], cells[number]
        texts = document_cells(example._replace(cells=None)) if is_short else {}
        further = {f"input.{key}" if key in answered else key: cell for key, cell in (example.cells or {}).items()}
        return texts | {"id": name} | further | answered

    write_answers((row(*one) for one in material.rows), str(path))


def _cells(material: Material, value: Value, source: str, probability: Any = None, accepted: Any = None) -> Row:
    """For fields, `probability` is by field."""
    if material.task != Fields.name:
        label = "; ".join(value) if isinstance(value, list) else value
        return {"label": label, "source": source, "probability": probability, "accepted": accepted}
    row: Row = {name: "; ".join(value.get(name, ())) for name in material.names}
    for name in material.names:
        details = {
            "source": source if source != MODEL or name in probability else "",  # a model may lack a field
            "probability": (probability or {}).get(name),
            "accepted": (accepted or {}).get(name),
        }
        row |= {f"{name}.{key}": cell for key, cell in details.items()}
    return row


def _model_cells(material: Material, answer: Prediction) -> Row:
    if material.task == Fields.name:
        given = answer.get("fields", {})
        judged = {name: own or [answer["empty"][name]] for name, own in given.items()}
        return _cells(
            material,
            {name: [one["value"] for one in own] for name, own in given.items()},
            MODEL,
            {name: min(one["probability"] for one in own) for name, own in judged.items()},
            {name: all(one["accepted"] for one in own) for name, own in judged.items() if "accepted" in own[0]},
        )
    labels = answer["labels"] if "labels" in answer else [answer["label"]]
    probability = min((answer["probabilities"][name] for name in labels), default=None)
    is_judged = "accepted" in answer or answer.get("in_scope") is False
    return _cells(material, labels, MODEL, probability, is_accepted(answer) if is_judged else None)
