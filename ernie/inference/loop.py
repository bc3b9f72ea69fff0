"""The one prediction loop: documents -> segments -> the head's outputs -> one answer per document."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from ernie.blueprint import Blueprint
from ernie.tasks.base import Answer, Scored
from reader.batches import Batcher, Chain, SegmentBatch
from reader.corpus import Corpus
from tokenization.errors import InputError


class Engine(Protocol):
    """Whatever can run one segment batch."""

    workers: int
    max_tokens: int

    def prepare(self, batch: SegmentBatch) -> Any:
        """The batch in the form that `run` takes."""

    def run(self, prepared: Any, memory: Any) -> tuple[dict[str, Any], Any]:
        """The head's outputs, which may still be on the device, and the memory to pass with the next batch."""

    def run_all(self, jobs: Sequence[Callable[[], list[Scored]]]) -> list[list[Scored]]:
        """Carry out at most `workers` jobs."""


class NotFinite(InputError):
    """The model's outputs are NaN or infinite."""


def answer(blueprint: Blueprint, engine: Engine, corpus: Corpus, documents: Sequence[int]) -> list[Answer]:
    return [blueprint.task.decode(scored) for scored in score(blueprint, engine, corpus, documents)]


def score(blueprint: Blueprint, engine: Engine, corpus: Corpus, documents: Sequence[int]) -> list[list[Scored]]:
    """For each of the documents, the outputs of its scored segments in order."""
    batcher = blueprint.batcher(corpus, engine.max_tokens, blueprint.reading.eval_all)
    jobs = [partial(_read, engine, batcher, chains) for chains in batcher.chains(documents, engine.workers)]
    found: dict[int, list[Scored]] = {document: [] for document in documents}
    for share in engine.run_all(jobs):
        for scored in share:
            found[scored.segment.document].append(scored)
    return [sorted(found[document], key=lambda scored: scored.segment.number) for document in documents]


def _read(engine: Engine, batcher: Batcher, chains: list[Chain]) -> list[Scored]:
    scored, memory = [], None
    for batches in batcher.ahead(chains):
        results = []
        for prepared in [engine.prepare(batch) for batch in batches]:
            result, memory = engine.run(prepared, memory)
            results.append(result)
        for batch, result in zip(batches, results, strict=True):
            outputs = {name: np.asarray(values) for name, values in result.items()}
            if not all(np.isfinite(values).all() for values in outputs.values()):
                raise NotFinite(
                    "The model's outputs are not finite, so its weights are damaged or diverged. Use an earlier "
                    "model, or train with a lower --learning_rate."
                )
            scored += [
                Scored(segment, {name: values[row] for name, values in outputs.items()})
                for row, segment in enumerate(batch.segments)
                if segment.weight
            ]
    return scored
