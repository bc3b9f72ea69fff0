"""Answers and metrics for a whole dataset, with the documents shared among the ranks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ernie.inference.loop import NotFinite, answer
from ernie.inference.paddle_engine import PaddleEngine
from ernie.network import Network
from ernie.tasks import Answer
from ernie.training.datasets import Dataset
from ernie.training.world import World
from reader.plan import balance, epoch_steps

CHUNK_TOKENS = 1 << 16


@dataclass(frozen=True)
class Evaluation:
    answers: list[Answer]  # in file order
    metrics: dict[str, Any]


def evaluate(network: Network, dataset: Dataset, world: World, max_tokens: int | None) -> Evaluation:
    """Every rank returns the same, so all reach the same decisions. It runs in float32, as prediction does."""
    blueprint, lengths = network.blueprint, dataset.corpus.lengths
    engine = PaddleEngine(network, max_tokens)
    shares = balance(lengths, world.size)
    mine = np.array(shares[world.rank], np.int64)
    found: list[Answer] | str
    try:
        chunks = epoch_steps(lengths[mine], CHUNK_TOKENS, None, 0, in_tokens=True)
        found = [one for chunk in chunks for one in answer(blueprint, engine, dataset.corpus, mine[chunk].tolist())]
    except NotFinite as error:  # the other ranks are waiting, and must stop too
        found = str(error)

    by_document: dict[int, Answer] = {}
    for share, part in zip(shares, world.gather(found), strict=True):
        if isinstance(part, str):
            raise NotFinite(part)
        by_document.update(zip(share, part, strict=True))
    answers = [{"id": example.id, **by_document[index]} for index, example in enumerate(dataset.examples)]
    targets = dataset.targets(blueprint.task)
    metrics = {} if targets is None else blueprint.task.metrics(targets, answers)
    return Evaluation(answers, {"documents": len(dataset), **metrics})


def in_words(metrics: dict[str, Any]) -> str:
    scores = ", ".join(f"{name} {value:.4f}" for name, value in metrics.items() if isinstance(value, float))
    return f"{scores or 'no labels'} ({metrics['documents']:,} documents)"
