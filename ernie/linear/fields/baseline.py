"""What a model of fields has to beat: the commonest answer, and a lookup that anybody could script."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ernie.linear.comparison import Comparison, TaskAnswers, beside
from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.fields.answers import ScoredValues
from ernie.tasks.fields.mentions import FINDERS, Value
from ernie.tasks.fields.proposals import Proposal
from ernie.tasks.fields.text import FieldText

MAX_LOOKED_UP = 2000  # of a field's values, the commonest


@dataclass(frozen=True)
class FieldBaseline:
    task: Fields
    common: list[list[Value]]  # each field's values in the training sheet, commonest first

    @classmethod
    def fit(cls, task: Fields, examples: Sequence[Example]) -> "FieldBaseline":
        counts = [Counter[Value]() for _ in task.schema]
        for example in examples:
            for own, values in zip(counts, task.true_values(example), strict=True):
                own.update(values)
        return cls(task.untuned, [[value for value, _ in own.most_common(MAX_LOOKED_UP)] for own in counts])

    def compare(self, model: TaskAnswers, examples: Sequence[Example], groups: np.ndarray | None) -> Comparison:
        constant = self._answer([own[:1] for own in self.common])
        lookup = list(self.stream(examples))
        return {
            "metric": self.task.main_metric,
            "constant": beside(model, (self.task, [constant] * len(examples)), examples, groups),
            "lookup": beside(model, (self.task, lookup), examples, groups),
            "independent_documents": len(examples) if groups is None else len(np.unique(groups)),
        }

    def stream(self, examples: Iterable[Example]) -> Iterator[Prediction]:
        """The lookup's answers."""
        return (self._answer(self._looked_up(FieldText(example.text))) for example in examples)

    def _looked_up(self, text: FieldText) -> list[list[Value]]:
        """The document's first date, number or duration; the commonest known text that it has; the commonest choice."""
        found = []
        for field, common in zip(self.task.schema, self.common, strict=True):
            if field.type in FINDERS:
                found.append([field.readings(mention)[0][1] for mention in text.mentions(field.type)[:1]])
            else:
                found.append([value for value in common if field.type == "choice" or text.occurrences(value.key)][:1])
        return found

    def _answer(self, values: list[list[Value]]) -> Prediction:
        proposals = [Proposal(number, value, None) for number, own in enumerate(values) for value in own]
        return self.task.answer(
            FieldText(""), ScoredValues(proposals, np.zeros(len(proposals))), np.ones(len(proposals))
        )
