"""ours_scores.py MODEL FILE...: each document's probability of the second label, by each way to combine segments."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import ernie
from ernie.tasks.base import Document, Output, Prediction
from ernie.tasks.classification import Classification
from ernie.tasks.classification.combining import combined
from reader.records import ReadOptions


class EveryWay(Classification):
    def decode(self, document: Document, inputs: Sequence[Document], scored: Sequence[Output]) -> Prediction:
        return {method: float(combined(method, scored)[1]) for method in (self.combine, "mean", "length")}


model = ernie.load(sys.argv[1], device="cpu")
task: Any = model.spec.task
model = replace(model, spec=replace(model.spec, task=EveryWay(**asdict(task))))
scores = []
for path in sys.argv[2:]:
    answers = list(model.stream(model.read(path, ReadOptions(), labelled=False)))
    scores.append({method: [answer[method] for answer in answers] for method in answers[0] if method != "id"})
print(json.dumps(scores))
