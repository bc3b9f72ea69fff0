"""The one prediction loop: documents -> segments -> the head's outputs -> one answer per document."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np

from ernie.blueprint import Blueprint
from ernie.tasks.base import Answer, Document, Scored
from ernie.workload import Workload
from reader.batches import Chain, SegmentBatch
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


def answer(blueprint: Blueprint, engine: Engine, documents: Sequence[Document], explain: bool = False) -> list[Answer]:
    """With `explain`, the documents need their offsets."""
    task = blueprint.task
    seeds = [(zlib.crc32(document.tokens[0].tobytes()),) for document in documents]  # so an answer never varies
    workload = Workload(blueprint, documents, seeds, False, engine.max_tokens, blueprint.reading.eval_all)
    jobs = [partial(_read, engine, workload, chains) for chains in workload.shares(engine.workers)]
    found: list[list[Scored]] = [[] for _ in documents]
    for scored in sorted(chain.from_iterable(engine.run_all(jobs)), key=lambda scored: scored.segment[:2]):
        found[workload.origins[scored.segment.document][0]].append(scored)

    answers = []
    for document, passages, segments in zip(documents, workload.by_document, found, strict=True):
        answers.append({"id": document.example.id, **task.decode(document, passages, segments)})
        if explain:
            parts = [task.locate(document, scored) | task.explain(answers[-1], scored) for scored in segments]
            answers[-1]["segments"] = parts
    return answers


def _read(engine: Engine, workload: Workload, chains: list[Chain]) -> list[Scored]:
    scored, memory = [], None
    for batches in workload.ahead(chains):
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
                Scored(
                    workload.origins[segment.document][1], segment, {key: rows[row] for key, rows in outputs.items()}
                )
                for row, segment in enumerate(batch.segments)
                if segment.weight
            ]
    return scored
