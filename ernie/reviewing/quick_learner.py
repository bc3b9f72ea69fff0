"""Self-training that is refitted after every decision, on the labelled documents and a sample of the others."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from ernie.automl.budget import rough_words
from ernie.automl.options import NO_CLASS
from ernie.automl.self_training import as_logits
from ernie.linear.folds import Fit, Supervision
from ernie.linear.self_training import Guess, SelfTrainer, WordFeatures
from ernie.linear.word_learner import name_examples
from ernie.linear.word_model import WordModel
from ernie.reviewing.progress import Progress
from ernie.reviewing.starting_model import first_chunk
from ernie.tasks import Example
from ernie.tasks.labelling import LabellingTask
from reader.terms import Words

MAX_POOL, MAX_LABELLED = 1500, 2500  # documents; a fit then takes about a second
MIN_POOL, MAX_POOL_WORDS = 100, 1_000_000
MIN_READ = 200  # documents with vectors; until then, words alone propose
GROWTH = 1.5  # the costly part is done again once so many times as many documents have vectors
READ_CHARACTERS = 1000  # about what the encoder reads of a document

Embed = Callable[[Sequence[Example]], np.ndarray]  # [documents, H]


class QuickLearner:
    def __init__(self, documents: list[Example], embed: Embed | None) -> None:
        self._documents, self.embed = documents, embed
        self.vectors: dict[int, np.ndarray] = {}
        self.rows: dict[int, int] = {}  # of the documents in the fit, by their number
        self._sample: list[int] = []  # the unlabelled documents that it learns from, once they are read
        self._names: list[Example] = []
        self._has_vectors = False

    def fit(self, task: LabellingTask, descriptions: Mapping[str, str], progress: Progress) -> None:
        labelled = list(progress.learnt)[-MAX_LABELLED:]  # the latest decisions come last
        names = [
            one._replace(text="") if name == NO_CLASS else one
            for name, one in zip(task.label_names, name_examples(task, descriptions), strict=True)
        ]
        if sum(map(progress.is_open, self._sample)) < len(self._sample) / 2 or not self._sample:
            self._sample = self._new_sample(progress)
        is_read = self.embed is not None and len(self.vectors) >= min(MIN_READ, len(self._sample))
        if is_read:
            self._read([number for number in labelled[-MIN_READ:] if number not in self.vectors])
            labelled = [number for number in labelled if number in self.vectors]
        pool = [number for number in self._sample if number in self.vectors or not is_read]
        new = [number for number in pool if number not in self.rows]
        has_grown = len(new) > (GROWTH - 1) * len(self.rows) or (new and len(pool) == len(self._sample))
        if has_grown or (names, is_read) != (self._names, self._has_vectors) or not self.rows.keys() >= set(labelled):
            self._prepare(list(dict.fromkeys([*pool, *labelled])), names, is_read)

        self.task, self.labelled, rows = task, labelled, np.array([self.rows[number] for number in labelled], int)
        self.targets = task.targets([progress.material.example(number, progress.learnt[number]) for number in labelled])
        guess = self._trainer.guess(rows, self.targets)
        self._scale, self._shift = as_logits(task, np.delete(guess.scores, rows, 0), self.targets)
        self._guess = self._as_logits(guess)
        self.__dict__.pop("models", None)

    def _new_sample(self, progress: Progress) -> list[int]:
        numbers = list(islice(filter(progress.is_open, range(len(self._documents))), MAX_POOL))
        words = np.cumsum([rough_words(self._documents[number]) for number in numbers])
        return numbers[: max(MIN_POOL, int(np.searchsorted(words, MAX_POOL_WORDS)))]

    def _prepare(self, numbers: list[int], names: list[Example], with_vectors: bool) -> None:
        words = WordFeatures.of(Words.of([*(self._documents[number] for number in numbers), *names]), len(names))
        vectors = None
        if with_vectors and self.embed:
            of_names = self.embed([one._replace(text=one.text or "?") for one in names])
            vectors = np.vstack([*(self.vectors[number] for number in numbers), of_names])
        self._trainer, self._names, self._has_vectors = SelfTrainer(words, len(names), vectors), names, with_vectors
        self.rows = {number: row for row, number in enumerate(numbers)}

    def _as_logits(self, guess: Guess) -> Guess:
        return (guess * self._scale).shifted(np.full(len(guess.bias), self._shift, np.float32))

    def unread(self, progress: Progress) -> list[int]:
        """The documents that the encoder has yet to read."""
        wanted = dict.fromkeys([*self._sample[:MIN_READ], *list(progress.learnt)[-MAX_LABELLED:], *self._sample])
        return [number for number in wanted if number not in self.vectors] if self.embed else []

    def read_on(self, progress: Progress) -> bool:
        self._read(chunk := first_chunk(self._documents, self.unread(progress), READ_CHARACTERS))
        return bool(chunk)

    def _read(self, numbers: Sequence[int]) -> None:
        if numbers and self.embed:
            self.vectors.update(zip(numbers, self.embed([self._documents[one] for one in numbers]), strict=True))

    @cached_property
    def models(self) -> tuple[WordModel, Fit]:
        return self._trainer.models(self._guess)

    def scores(self, numbers: Sequence[int]) -> np.ndarray:
        """[N, K] logits. An unlabelled document of the fit gets those of a fit without it."""
        scores = self._guess.scores[[self.rows.get(number, 0) for number in numbers]]
        if outside := [at for at, number in enumerate(numbers) if number not in self.rows]:
            self._read([numbers[at] for at in outside if self._has_vectors and numbers[at] not in self.vectors])
            vectors = np.array([self.vectors[numbers[at]] for at in outside]) if self._has_vectors else None
            scores[outside] = self.scores_of([self._documents[numbers[at]] for at in outside], vectors)
        return scores

    def scores_of(self, examples: Sequence[Example], vectors: np.ndarray | None = None) -> np.ndarray:
        """[N, K] logits of any documents."""
        words, head = self.models
        scores = words.scores(Words.of(examples))
        if self._has_vectors and self.embed:
            scores += (self.embed(examples) if vectors is None else vectors) @ head.weights + head.bias
        return scores

    def out_of_fold(self) -> np.ndarray:
        """[labelled, K]"""
        rows = np.array([self.rows[number] for number in self.labelled], int)
        return Supervision.of_independent(self.targets).out_of_fold(
            lambda train, scored: self._as_logits(self._trainer.guess(rows[train], self.targets[train])).scores[
                rows[scored]
            ]
        )
