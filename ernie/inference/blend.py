"""A blend, as `ernie auto` makes it: word models and encoders whose scores add up to one answer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ernie.inference.loop import Engine, read_segments
from ernie.inference.predictor import BasePredictor, Predictor
from ernie.linear.smooth_max import smooth_max
from ernie.linear.stacking import Stack
from ernie.linear.terms import Words
from ernie.linear.word_model import WordModel
from ernie.tasks import Example, Prediction
from ernie.tasks.base import Document, documents_of
from ernie.tasks.whole_text import WholeTextTask, segment_logits
from reader.corpus import Corpus

COMBINES = ("mean", "max", "own")


class Segments(NamedTuple):
    """One document, as an encoder read it."""

    scores: np.ndarray  # [K]
    starts: np.ndarray  # [segments], their first characters, where asked for
    logits: np.ndarray  # [segments, K]


@dataclass(frozen=True)
class EncoderMember:
    predictor: Predictor
    combine: str  # the "mean" or smooth "max" of its segments' logits, or its task's "own" way

    @property
    def by_passage(self) -> bool:
        return self.combine == "max"

    def read(self, examples: Sequence[Example], offsets: bool = False) -> list[Segments]:
        corpus = Corpus.tokenize(examples, self.predictor.spec.tokenizer, offsets)
        return self.read_documents(documents_of(examples, corpus, range(len(examples))))

    def read_documents(self, documents: Sequence[Document]) -> list[Segments]:
        spec, found = self.predictor.spec, []
        for document, (_, scored) in zip(documents, read_segments(spec, self.predictor.engine, documents), strict=True):
            logits = segment_logits(scored)
            if self.combine == "mean":
                scores = np.average(logits, 0, [one.segment.width for one in scored])
            elif self.combine == "max":
                [scores], _ = smooth_max(logits, np.array([0, len(logits)]))
            else:
                scores = spec.task.scores(scored)
            starts = [spec.task.locate(document, one)["start"] for one in scored if document.offsets]
            found.append(Segments(scores, np.array(starts), logits))
        return found


Member = WordModel | EncoderMember


@dataclass(frozen=True)
class Blend(BasePredictor):
    own_task: WholeTextTask
    own_columns: dict[str, str]
    members: dict[str, Member]
    stack: Stack

    @property
    def task(self) -> WholeTextTask:
        return self.own_task

    @property
    def columns(self) -> dict[str, str]:
        return self.own_columns

    @property
    def encoders(self) -> list[Predictor]:
        return [one.predictor for one in self.members.values() if isinstance(one, EncoderMember)]

    def with_engines(self, engine_for: Callable[[Predictor], Engine]) -> "Blend":
        changed = {
            name: replace(one, predictor=one.predictor.with_engines(engine_for))
            for name, one in self.members.items()
            if isinstance(one, EncoderMember)
        }
        return replace(self, members=self.members | changed)

    def _answers(self, chunks: Iterator[list[Example]], explain: bool) -> Iterator[Prediction]:
        for chunk in chunks:
            words, read = Words.of(chunk), self._read(chunk, explain)
            scores = {name: np.array([one.scores for one in own]) for name, own in read.items()}
            scores |= {name: one.scores(words) for name, one in self.members.items() if isinstance(one, WordModel)}
            answers = [
                {"id": example.id, **self.task.prediction(row)}
                for example, row in zip(chunk, self.stack.scores(scores), strict=True)
            ]
            yield from self._explained(chunk, answers, words, read) if explain else answers

    def explain(self, examples: list[Example], answers: list[Prediction]) -> list[Prediction]:
        """The passages that speak for answers which were given earlier."""
        return (
            list(self._explained(examples, answers, Words.of(examples), self._read(examples, True))) if examples else []
        )

    def _read(self, chunk: list[Example], offsets: bool) -> dict[str, list[Segments]]:
        return {name: one.read(chunk, offsets) for name, one in self.members.items() if isinstance(one, EncoderMember)}

    def _explained(
        self, chunk: list[Example], answers: list[Prediction], words: Words, read: dict[str, list[Segments]]
    ) -> Iterator[Prediction]:
        """Members that learnt to score passages find them best. Without any, each passage is scored as a document."""
        guides = {name: member for name, member in self.members.items() if member.by_passage}
        stack = self.stack
        if guides:
            total = sum(stack.weights[name] for name in guides)
            stack = Stack({name: stack.weights[name] / total for name in guides}, np.zeros_like(stack.bias))
        by_words = {
            name: np.split(member.span_scores(words, words.passages), words.passages.bounds[1:-1])
            for name, member in (guides or self.members).items()
            if isinstance(member, WordModel)
        }
        for index, (example, answer) in enumerate(zip(chunk, answers, strict=True)):
            offsets = words.passage_offsets(index, example.text)
            members = {name: own[index] for name, own in by_words.items()}
            for name, own in read.items():  # the segment in which a passage's middle lies
                members[name] = own[index].logits[np.searchsorted(own[index].starts[1:], offsets.mean(1), "right")]
            scores, ranges = stack.scores(members), [{"start": start, "end": end} for start, end in offsets.tolist()]
            segments = [one | self.task.explain_scores(answer, row) for one, row in zip(ranges, scores, strict=True)]
            yield answer | self.task.evidence_from(example, answer, ranges, scores) | {"segments": segments}
