"""Answers and metrics for a whole dataset, with the documents shared among the ranks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ernie.inference.loop import NotFinite, answer
from ernie.inference.paddle_engine import PaddleEngine
from ernie.models.nn.model import Model
from ernie.tasks import Prediction
from ernie.training.datasets import Dataset
from ernie.training.progress import in_words as in_words
from ernie.training.world import World
from reader.plan import balance, epoch_steps

CHUNK_TOKENS = 1 << 16


@dataclass(frozen=True)
class Evaluation:
    answers: list[Prediction]  # in file order
    metrics: dict[str, Any]


def evaluate(model: Model, dataset: Dataset, world: World, max_tokens: int | None, tune: bool) -> Evaluation:
    """Every rank returns the same, so all reach the same decisions. It runs in float32, as prediction does.

    With `tune`, the model's task takes the thresholds that suit this dataset.
    """
    spec, lengths = model.spec, dataset.corpus.lengths
    engine = PaddleEngine(model, max_tokens)
    shares = balance(lengths, world.size)
    mine = np.array(shares[world.rank], np.int64)
    found: list[Prediction] | str
    try:
        chunks = epoch_steps(lengths[mine], CHUNK_TOKENS, None, 0, in_tokens=True)
        found = [one for chunk in chunks for one in answer(spec, engine, dataset.documents(mine[chunk]))]
    except NotFinite as error:  # the other ranks are waiting, and must stop too
        found = str(error)

    by_document: dict[int, Prediction] = {}
    for share, part in zip(shares, world.gather(found), strict=True):
        if isinstance(part, str):
            raise NotFinite(part)
        by_document.update(zip(share, part, strict=True))
    answers, task = [by_document[index] for index in range(len(dataset))], spec.task
    if tune:
        task, answers = task.tuned(dataset.examples, answers)
        model.spec = replace(spec, task=task)
    metrics = task.metrics(dataset.examples, answers) if dataset.labelled else {}
    return Evaluation(answers, {"documents": len(dataset), **metrics})
