"""Proposes the values of fields: by the starting model, until a learner of the decisions does better."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.data import MIN_DOCUMENTS, arrange
from ernie.automl.learners.field_words import FieldWords
from ernie.automl.search import scratch_search
from ernie.curation.suggest import uncertainty
from ernie.inference.predictor import BasePredictor
from ernie.options import TrainOptions
from ernie.reviewing.field_survey import learnable_fields
from ernie.reviewing.material import Material, Value
from ernie.reviewing.progress import Progress
from ernie.reviewing.proposals import MIN_SCORED, QUEUE_LENGTH, Proposal, Proposer
from ernie.reviewing.starting_model import StartingModel, first_chunk
from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.intervals import Score, score_of_tallies
from tokenization.errors import InputError

MAX_LEARNT = 300  # the latest documents
FIT_SECONDS = 60.0  # more text than this allows is sampled
GROWTH = 1.1  # a fit is slow, so it is made again only for so many times as many documents, or for a correction
MIN_TO_WEIGH = 20  # decisions; with fewer, the starting model proposes


class FieldProposer(Proposer):
    metric = Fields.main_metric

    def __init__(self, material: Material, model: BasePredictor | None) -> None:
        self._material, self._learnt = material, list[tuple[int, Value]]()
        self.start = StartingModel(model, material, dict) if model else None
        self._quick: BasePredictor | None = None  # only while it is the one that proposes
        self._answers: dict[int, Prediction] = {}  # the quick learner's, or an earlier one's until it has read them
        self._fresh: set[int] = set()
        self._score: Score | None = None

    def learn(self, progress: Progress) -> None:
        learnt = list(progress.learnt.items())
        only_grew = learnt[: len(self._learnt)] == self._learnt
        if only_grew and len(learnt) < max(GROWTH * len(self._learnt), 1):
            return
        self._learnt, self._quick, self._fresh = learnt, None, set()
        examples = [self._material.example(*one) for one in learnt[-MAX_LEARNT:]]
        if len(examples) < (MIN_TO_WEIGH if self.start else MIN_DOCUMENTS):
            return
        names, types = learnable_fields(examples)
        if not names:
            return
        examples = [one._replace(label={name: one.label[name] for name in names}) for one in examples]
        try:
            problem = arrange(Fields, examples, TrainOptions(field_types=types), FIT_SECONDS, share=0).problem
        except InputError:  # the documents are all alike so far
            return
        with scratch_search(problem, Budget(FIT_SECONDS)) as search:
            choice = search.run([FieldWords()])
        own = problem.score(choice.blend.task, choice.out_of_fold)
        if not self.start or (own and own.value > self._starting_score(progress)):
            self._quick = choice.blend

    def _starting_score(self, progress: Progress) -> float:
        """On the decisions that the quick learner learnt from, without those that the model may have."""
        assert self.start
        numbers = [
            one for one in progress.learnt if one in self.start.answers and one not in self._material.seen_by_model
        ]
        return self._scored(self.start.model.task, self.start.answers, numbers, progress).value if numbers else 1.0

    def _scored(self, task: Fields, answers: dict[int, Prediction], numbers: list[int], progress: Progress) -> Score:
        """The values of a field that the task lacks count as missed."""
        known, tallies = {field.name for field in task.schema}, []
        for number in numbers:
            value = progress.labels[number]
            missed = sum(len(own) for name, own in value.items() if name not in known)
            tallies.append(np.add(task.tally(self._material.example(number, value), answers[number]), (0, 0, missed)))
        return score_of_tallies(task, np.array(tallies, float))

    def _candidates(self, progress: Progress) -> list[int]:
        """The documents that it answers after each fit, and chooses the queue from."""
        numbers = reversed(range(len(self._material.documents)))
        return list(islice(filter(progress.is_open, numbers), QUEUE_LENGTH))

    def _unread(self, progress: Progress) -> list[int]:
        wanted = dict.fromkeys([*self.wanted, *progress.scored, *self._candidates(progress)]) if self._quick else {}
        return [number for number in wanted if number not in self._fresh]

    def read_on(self, progress: Progress) -> bool:
        if self._quick and (chunk := first_chunk(self._material.documents, self._unread(progress))):
            found = self._quick.stream(self._material.documents[number] for number in chunk)
            self._answers.update(zip(chunk, found, strict=True))
            self._fresh.update(chunk)
            return True
        first = [*self.wanted, *progress.scored, *progress.decided, *self._candidates(progress)]
        return bool(self.start and self.start.read_on(first, progress))

    def reading(self, progress: Progress) -> tuple[int, int]:
        done, total = self.start.reading(progress) if self.start else (len(self._fresh), len(self._fresh))
        return done, total + len(self._unread(progress))

    @property
    def _present(self) -> dict[int, Prediction]:
        starting = self.start.answers if self.start else {}
        return starting | self._answers if self._quick else starting

    def most_instructive(self, progress: Progress) -> list[int]:
        answers = self._present
        doubts = {number: uncertainty(answer) for number, answer in answers.items() if progress.is_open(number)}
        return heapq.nlargest(QUEUE_LENGTH, doubts, key=doubts.__getitem__)

    def proposals(self, numbers: Sequence[int]) -> dict[int, Proposal]:
        answers, found = self._present, {}
        for number in filter(answers.__contains__, numbers):
            fields = {name: answers[number]["fields"].get(name, []) for name in self._material.names}
            value = {name: [one["value"] for one in own] for name, own in fields.items()}
            found[number] = {"value": value, "fields": fields, "alternatives": answers[number]["alternatives"]}
        return found

    def score(self, progress: Progress) -> Score | None:
        """The earlier one stands until the documents have been answered again."""
        model = self._quick or (self.start.model if self.start else None)
        answered = self._fresh if self._quick else self._present.keys()
        if model is None or len(progress.scored) < MIN_SCORED:
            self._score = None
        elif all(number in answered for number in progress.scored):
            self._score = self._scored(model.task, self._present, progress.scored, progress)
        return self._score

    def stream(self, examples: Iterable[Example]) -> Iterator[Prediction]:
        model = self._quick or (self.start.model if self.start else None)
        return model.stream(examples) if model else ({} for _ in examples)
