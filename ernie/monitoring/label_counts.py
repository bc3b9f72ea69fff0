"""What two models got right of each label or field. What a model does not know, it has missed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.labelling import LabellingTask
from reader.labels import spelling
from reader.tables.columns import column_key


@dataclass(frozen=True)
class Counts:
    """It has an entry for each document and label that is true or that a model gives, and none for the many others."""

    documents: int
    rows: np.ndarray  # [entries], the document
    names: list[str]  # [entries], the label, as the new model spells it
    tallies: np.ndarray  # [entries, 2 models, 3]: how many are right, given and true
    shared: set[str]
    only_new: list[str]
    only_old: list[str]

    @classmethod
    def of(cls, documents: int, entries: dict[tuple[int, str], list], new: list[str], old: list[str]) -> "Counts":
        """`entries` has the tallies by row and label. `new` and `old` are the models' labels."""
        rows, names = np.array([row for row, _ in entries], int), [name for _, name in entries]
        tallies, shared = np.array(list(entries.values()), float).reshape(-1, 2, 3), set(new) & set(old)
        only_new, only_old = ([name for name in own if name not in shared] for own in (new, old))
        return cls(documents, rows, names, tallies, shared, only_new, only_old)

    def by_document(self, entries: np.ndarray | slice = slice(None)) -> np.ndarray:
        """[documents, 2 models, 3], the sums of those entries."""
        sums = np.zeros((self.documents, 2, 3))
        np.add.at(sums, self.rows[entries], self.tallies[entries])
        return sums


def renamed_labels(old: LabellingTask, new: LabellingTask) -> dict[str, str]:
    """The old model's labels, each as the new one spells it. "Billing" is "billing", and "A>B" is the path "A > B"."""
    alike = {spelling(name): name for name in new.label_names}
    places = (None if name.isdigit() else new.label_set.find(name) for name in old.label_names)  # it would take an id
    return {
        name: alike.get(spelling(name), name) if place is None else new.label_names[place]
        for name, place in zip(old.label_names, places, strict=True)
    }


def label_counts(
    examples: Sequence[Example],
    new: tuple[LabellingTask, Sequence[Prediction]],
    old: tuple[LabellingTask, Sequence[Prediction]],
) -> Counts:
    task, renamed, entries = new[0], renamed_labels(old[0], new[0]), {}
    for row, (example, ours, theirs) in enumerate(zip(examples, new[1], old[1], strict=True)):
        unknown = (name for name in task.labels_in(example) if task.label_set.find(name) is None)
        true = {*task.known_labels(example), *unknown}
        given = set(task.predicted(ours)), {renamed[name] for name in old[0].predicted(theirs)}
        for name in sorted(true.union(*given)):
            entries[row, name] = [(name in own and name in true, name in own, name in true) for own in given]
    return Counts.of(len(examples), entries, task.label_names, list(renamed.values()))


def field_counts(*sides: tuple[Fields, Sequence[Example], Sequence[Prediction]]) -> Counts:
    """The sides are the new model and the old. A field that the file has no column for is left out."""
    names = {column_key(field.name): field.name for task, _, _ in reversed(sides) for field in task.schema}
    by_model: list[dict[tuple[int, str], np.ndarray]] = []
    for task, examples, answers in sides:
        by_model.append({})
        columns = set(map(column_key, examples[0].label))
        scored = Fields([own for own in task.fields if column_key(own["name"]) in columns])
        for row, counts in enumerate(map(scored.counts, examples, answers)):
            for field, own in zip(scored.schema, counts, strict=True):
                by_model[-1][row, names[column_key(field.name)]] = own
    either = by_model[1] | by_model[0]
    entries = {key: [side.get(key, (0, 0, own[2])) for side in by_model] for key, own in either.items()}
    new, old = ([names[column_key(field.name)] for field in task.schema] for task, _, _ in sides)
    return Counts.of(len(sides[0][1]), {key: own for key, own in entries.items() if any(map(any, own))}, new, old)
