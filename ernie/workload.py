"""Some documents as a task wants them read: their passages, cut into batches. Needs no Paddle."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ernie.blueprint import Blueprint
from ernie.tasks.base import Document, Occasion, Passage
from reader.batches import Batcher, Chain, SegmentBatch
from reader.corpus import Corpus


class Workload:
    def __init__(
        self,
        blueprint: Blueprint,
        documents: Sequence[Document],
        seeds: Sequence[tuple[int, ...]],
        training: bool,
        max_tokens: int,
        score_first_reading: bool,
    ) -> None:
        self.task, segmenter = blueprint.task, blueprint.segmenter
        self.by_document = [
            self.task.passages(document, Occasion(training, segmenter, seed))
            for document, seed in zip(documents, seeds, strict=True)
        ]
        self.passages: list[Passage] = [passage for own in self.by_document for passage in own]
        # For each passage: its document, and its number among that document's.
        self.origins = [(index, n) for index, own in enumerate(self.by_document) for n in range(len(own))]
        corpus = Corpus.of_tokens([passage.tokens for passage in self.passages])
        self._batcher = Batcher(corpus, segmenter, blueprint.config.memory_len > 0, max_tokens, score_first_reading)
        self.vocabulary = self._batcher.vocabulary

    def shares(self, workers: int) -> list[list[Chain]]:
        return self._batcher.chains(range(len(self.passages)), workers)

    def ahead(self, chains: list[Chain]) -> Iterator[list[SegmentBatch]]:
        for batches in self._batcher.ahead(chains):
            yield [replace(batch, extra=self.task.head_inputs(self.passages, batch)) for batch in batches]
