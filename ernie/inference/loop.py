"""The one prediction loop: documents -> segments -> the head's outputs -> one answer per document."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any, Protocol

import numpy as np

from ernie.tasks.base import Document, Output, Prediction
from ernie.tasks.collator import Collator
from ernie.tasks.spec import ModelSpec
from reader.batches import Chain, SegmentBatch
from reader.segments import spread_order
from tokenization.errors import InputError


class Engine(Protocol):
    """Whatever can run one segment batch."""

    workers: int
    max_tokens: int

    def prepare(self, batch: SegmentBatch) -> Any:
        """The batch in the form that `run` takes."""

    def run(self, prepared: Any, memory: Any) -> tuple[dict[str, Any], Any]:
        """The head's outputs, which may still be on the device, and the memory to pass with the next batch."""

    def run_all(self, jobs: Sequence[Callable[[], list[Output]]]) -> list[list[Output]]:
        """Carry out at most `workers` jobs."""


class NotFinite(InputError):
    """The model's outputs are NaN or infinite."""


def answer(spec: ModelSpec, engine: Engine, documents: Sequence[Document], explain: bool = False) -> list[Prediction]:
    """With `explain`, the documents need their offsets."""
    task, answers = spec.task, []
    for document, (inputs, segments) in zip(documents, read_segments(spec, engine, documents), strict=True):
        found = {"id": document.example.id, **task.decode(document, inputs, segments)}
        if explain:
            ranges = [task.locate(document, scored) for scored in segments]
            found |= task.evidence(document.example, found, ranges, segments)
            found["segments"] = [own | task.explain(found, one) for own, one in zip(ranges, segments, strict=True)]
        answers.append(found)
    return answers


def read_segments(
    spec: ModelSpec, engine: Engine, documents: Sequence[Document], max_segments: int | None = None
) -> list[tuple[list[Document], list[Output]]]:
    """For each document, the task's inputs and the head's outputs for their segments, in order.

    With `max_segments`, only so many of each input are read, spread over it.
    """
    seeds = [(zlib.crc32(document.tokens[0].tobytes()),) for document in documents]  # so an answer never varies
    collator = Collator(spec, documents, seeds, False, engine.max_tokens, spec.reading.eval_all)
    if max_segments:
        segments = map(collator.scored_segments, range(len(collator.inputs)))
        spread = [{own[at].number: 1.0 for at in spread_order(len(own))[:max_segments]} for own in segments]
        collator = collator.narrowed(dict(enumerate(spread)))
    jobs = [partial(read_chains, engine, collator, chains) for chains in collator.shares(engine.workers)]
    found: list[list[Output]] = [[] for _ in documents]
    for scored in sorted(chain.from_iterable(engine.run_all(jobs)), key=lambda scored: scored.segment[:2]):
        found[collator.origins[scored.segment.document][0]].append(scored)
    return list(zip(collator.by_document, found, strict=True))


def read_chains(engine: Engine, collator: Collator, chains: list[Chain]) -> list[Output]:
    scored, memory = [], None
    for batches in collator.ahead(chains):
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
                Output(
                    collator.origins[segment.document][1], segment, {key: rows[row] for key, rows in outputs.items()}
                )
                for row, segment in enumerate(batch.segments)
                if segment.weight
            ]
    return scored
