"""Answers and metrics for a whole dataset, with the documents shared among the ranks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ernie.inference.loop import NotFinite, answer
from ernie.inference.paddle_engine import PaddleEngine
from ernie.inference.predictor import CHUNK_SCORES
from ernie.models.nn.model import Model
from ernie.tasks import Prediction
from ernie.tasks.decisions import Answered, acceptance, decide, own_thresholds, temperature
from ernie.training.datasets import Dataset
from ernie.training.progress import in_words as in_words
from ernie.training.world import World
from reader.plan import balance, epoch_steps

CHUNK_TOKENS = 1 << 16


@dataclass(frozen=True)
class Evaluation:
    answers: list[Prediction]  # in file order
    metrics: dict[str, Any]


def evaluate(
    model: Model,
    dataset: Dataset,
    world: World,
    max_tokens: int | None,
    tune: bool,
    calibrate: bool = False,
    target_precision: float | None = None,
) -> Evaluation:
    """Every rank returns the same, so all reach the same decisions. It runs in float32, as prediction does.

    With `tune`, the model's task takes the thresholds, and with `calibrate` the temperature, that suit this dataset.
    """
    spec, lengths = model.spec, dataset.corpus.lengths
    if tune:
        spec = replace(spec, task=spec.task.untuned)
    engine = PaddleEngine(model, max_tokens)
    shares = balance(lengths, world.data.size)
    mine = np.array(shares[world.data.rank], np.int64)
    found: list[Prediction] | str
    try:
        least = CHUNK_TOKENS * len(getattr(spec.task, "labels", ())) // CHUNK_SCORES  # what an answer itself costs
        found = []
        for chunk in epoch_steps(np.maximum(lengths[mine], least), CHUNK_TOKENS, None, 0, in_tokens=True):
            documents = dataset.documents(mine[chunk])
            found += map(spec.task.abridged, (one.example for one in documents), answer(spec, engine, documents))
    except NotFinite as error:  # the other ranks are waiting, and must stop too
        found = str(error)

    by_document: dict[int, Prediction] = {}
    parts = world.gather(found if world.tensor.leads else None)  # the ranks of one model may round differently
    for share, part in zip(shares, parts[:: world.tensor.size], strict=True):
        if isinstance(part, str):
            raise NotFinite(part)
        by_document.update(zip(share, part, strict=True))
    answers, task = [by_document[index] for index in range(len(dataset))], spec.task
    if tune:
        decisions = [*([temperature] if calibrate else []), own_thresholds, acceptance(target_precision)]
        decided = decide(Answered(task, dataset.examples, answers, dataset.groups), decisions)
        task, answers = decided.task, decided.answers
        model.spec = replace(spec, task=task)
    metrics = task.metrics(dataset.examples, answers) if dataset.labelled else {}
    return Evaluation(answers, {"documents": len(dataset), **metrics})
