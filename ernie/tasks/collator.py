"""Documents -> a task's inputs -> batches of segments. Needs no Paddle."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace

from ernie.tasks.base import Context, Document
from ernie.tasks.spec import ModelSpec
from reader.batches import Batcher, Chain, Segment, SegmentBatch
from reader.corpus import Corpus


class Collator:
    def __init__(
        self,
        spec: ModelSpec,
        documents: Sequence[Document],
        seeds: Sequence[tuple[int, ...]],
        training: bool,
        max_tokens: int,
        score_first_reading: bool,
    ) -> None:
        self.task, self.seeds, segmenter = spec.task, seeds, spec.segmenter
        self.by_document = [
            self.task.inputs(document, Context(training, segmenter, seed))
            for document, seed in zip(documents, seeds, strict=True)
        ]
        self.inputs: list[Document] = [one for own in self.by_document for one in own]
        # For each document: its document, and its number among that document's.
        self.origins = [(index, n) for index, own in enumerate(self.by_document) for n in range(len(own))]
        corpus = Corpus.of_tokens([one.tokens for one in self.inputs])
        self._batcher = Batcher(corpus, segmenter, spec.config.memory_len > 0, max_tokens, score_first_reading)
        self.vocabulary = self._batcher.vocabulary

    def scored_segments(self, index: int) -> list[Segment]:
        """Those of one input that count towards its loss or its answer."""
        return [segment for segment in self._batcher.segments(index) if segment.weight]

    def narrowed(self, chosen: Mapping[int, Mapping[int, float]]) -> "Collator":
        """The same, but of these inputs it scores only the segments with these numbers, at these weights."""
        narrowed = copy(self)
        narrowed._batcher = replace(self._batcher, chosen=chosen)
        return narrowed

    def shares(self, workers: int, inputs: Sequence[int] | None = None) -> list[list[Chain]]:
        return self._batcher.chains(range(len(self.inputs)) if inputs is None else inputs, workers)

    def ahead(self, chains: list[Chain]) -> Iterator[list[SegmentBatch]]:
        for batches in self._batcher.ahead(chains):
            yield [replace(batch, extra=self.task.head_inputs(self.inputs, batch)) for batch in batches]
