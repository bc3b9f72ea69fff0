"""An encoder with a head, as a member of a blend. It is stored as an ordinary model folder."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ernie.inference.loop import Engine, read_segments
from ernie.inference.members.base import Batch, Member
from ernie.inference.members.words import WordMember
from ernie.inference.predictor import Predictor, load_predictor
from ernie.linear.smooth_max import smooth_max
from ernie.options import LoadOptions
from ernie.tasks import Example
from ernie.tasks.base import Document, documents_of
from ernie.tasks.whole_text import segment_logits
from ernie.weights.json_files import is_ours
from ernie.weights.tensor_files import Tensors
from reader.corpus import Corpus
from reader.storage import link_or_copy
from tokenization.errors import InputError

COMBINES = ("mean", "max", "own")


class Segments(NamedTuple):
    """One document, as an encoder read it."""

    scores: np.ndarray  # [K]
    starts: np.ndarray  # [segments], their first characters, where asked for
    logits: np.ndarray  # [segments, K]
    ends: np.ndarray | None = None  # [segments], where it read only some
    vector: np.ndarray | None = None  # [H], the mean of the segments', where the head gives them


@dataclass(frozen=True, eq=False)
class EncoderMember(Member):
    kind = "encoder"

    source: Predictor | Callable[[], Predictor]  # or what opens it, since a search may never run a stored one
    combine: str  # the "mean" or smooth "max" of its segments' logits, or its task's "own" way
    max_segments: int | None = None  # it reads so many of a longer document, spread over it, as when it was scored
    write: Callable[[Path], object] | None = None  # puts its model into an empty folder
    words: WordMember | None = None  # a word model that was fitted together with its head, and adds to its scores
    int8: bool = False  # it was scored so, and answers so where the processor can

    @property
    def predictor(self) -> Predictor:
        return self.source() if callable(self.source) else self.source

    def decision_function(self, batch: Batch) -> np.ndarray:
        scores = np.array([one.scores for one in self._segments(batch)])
        return scores + self.words.decision_function(batch) if self.words else scores

    def vectors(self, batch: Batch) -> np.ndarray:
        return np.array([one.vector for one in self._segments(batch)])

    def passage_scores(self, batch: Batch) -> list[np.ndarray]:
        """Those of the segment in which a passage's middle lies. A passage that was not read gets the document's."""
        found = []
        for own, passages in zip(self._segments(batch), batch.passages, strict=True):
            numbers = np.searchsorted(own.starts[1:], passages.mean(1), "right")
            unread = False if own.ends is None else (passages[:, :1] >= own.ends[numbers, None])
            found.append(np.where(unread, own.logits.mean(0), own.logits[numbers]))
        return list(map(np.add, found, self.words.passage_scores(batch))) if self.words else found

    @property
    def by_passage(self) -> bool:
        return self.combine == "max"

    def read(self, examples: Sequence[Example], offsets: bool = False) -> list[Segments]:
        corpus = Corpus.tokenize(examples, self.predictor.spec.tokenizer, offsets)
        return self.read_documents(documents_of(examples, corpus, range(len(examples))))

    def read_documents(self, documents: Sequence[Document]) -> list[Segments]:
        spec, engine, found = self.predictor.spec, self.predictor.engine, []
        for document, (_, scored) in zip(
            documents, read_segments(spec, engine, documents, self.max_segments), strict=True
        ):
            logits, widths = segment_logits(scored), [one.segment.width for one in scored]
            if self.combine == "mean":
                scores = np.average(logits, 0, widths)
            elif self.combine == "max":
                [scores], _ = smooth_max(logits, np.array([0, len(logits)]))
            else:
                scores = spec.task.scores(scored)
            ranges = [spec.task.locate(document, one) for one in scored if document.offsets]
            starts, ends = (np.array([one[side] for one in ranges]) for side in ("start", "end"))
            vectors = [one.outputs["vectors"] for one in scored if "vectors" in one.outputs]
            vector = np.average(vectors, 0, widths) if vectors else None
            found.append(Segments(scores, starts, logits, ends if self.max_segments else None, vector))
        return found

    def _segments(self, batch: Batch) -> list[Segments]:
        return batch.feature(self, lambda: self.read(batch.examples, batch.explained))

    def save(self, folder: Path) -> tuple[dict[str, Any], Tensors]:
        assert self.write is not None
        folder.mkdir()
        self.write(folder)
        settings = {"combine": self.combine} | ({"max_segments": self.max_segments} if self.max_segments else {})
        return settings | ({"int8": True} if self.int8 else {}), self.words.model.tensors() if self.words else {}

    @classmethod
    def load(cls, folder: Path, settings: dict[str, Any], tensors: Tensors, options: LoadOptions) -> "EncoderMember":
        max_segments = settings.get("max_segments")
        if settings["combine"] not in COMBINES or not (max_segments is None or int(max_segments) == max_segments > 0):
            raise ValueError(f"the settings of {folder.name!r}")
        if not is_ours(folder):
            raise InputError(f"{folder}: this part of the blend is missing. Copy the whole model folder.")
        copy = partial(shutil.copytree, folder, copy_function=link_or_copy, dirs_exist_ok=True)
        int8 = bool(settings.get("int8"))
        opened = cache(lambda: load_predictor(replace(options, model=str(folder)), int8))
        words = WordMember.load(folder, {}, tensors, options) if tensors else None
        return cls(opened, settings["combine"], max_segments, copy, words, int8)

    @property
    def encoders(self) -> list[Predictor]:
        return [self.predictor]

    def with_engines(self, engine_for: Callable[[Predictor], Engine]) -> "EncoderMember":
        return replace(self, source=self.predictor.with_engines(engine_for))
