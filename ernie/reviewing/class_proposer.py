"""Proposes labels: by the quick learner, or by the starting model as far as the decisions bear it out."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from ernie.curation.suggest import choose_rows, uncertainty
from ernie.inference.predictor import BasePredictor
from ernie.linear.stacking import Stack, stack
from ernie.reviewing.material import Material
from ernie.reviewing.progress import Progress
from ernie.reviewing.proposals import MIN_SCORED, QUEUE_LENGTH, Proposal, Proposer
from ernie.reviewing.quick_learner import Embed, QuickLearner
from ernie.reviewing.starting_model import StartingModel, is_accepted
from ernie.tasks import Example, Prediction
from ernie.tasks.classification import Classification
from ernie.tasks.intervals import LEVEL, Score, main_score
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.multi_label import MultiLabel
from reader.corpus import CHUNK_CHARACTERS, chunks
from reader.terms import Words

OPTIONS = 9  # one for each digit key
VARIED = 10  # the queue's first documents are each from another cluster
MIN_TO_WEIGH = 20  # decisions; with fewer, the starting model proposes alone
MAX_EXPLAINED_CHARACTERS = 400_000  # for one piece of advice; the others' evidence comes with a later one
MAX_LOGIT = 12.0


class ModelAnswer(NamedTuple):
    scores: np.ndarray  # [the model's labels]
    evidence: dict[str, list[dict[str, int]]]
    marks: Prediction  # `accepted` and `in_scope`, where the model gives them
    labels: list[str]
    path: list[Prediction] | None  # of a hierarchy, with each level's `accepted`


class ClassProposer(Proposer):
    def __init__(self, material: Material, model: BasePredictor | None, embed: Embed | None) -> None:
        self._material, self.quick = material, QuickLearner(material.documents, embed)
        self.start = StartingModel(model, material, self._kept) if model else None
        self.metric = (MultiLabel if material.task == MultiLabel.name else Classification).main_metric
        self._evidence: dict[tuple[int, tuple[str, ...]], dict[str, list[dict[str, int]]]] = {}

    def _kept(self, answer: Prediction) -> ModelAnswer:
        assert self.start
        task, marks = self.start.model.task, {key: answer[key] for key in ("in_scope",) if key in answer}
        scores = _logits(task, list(answer["probabilities"].values())) - _cuts(task)
        marks |= {"accepted": is_accepted(answer)} if "accepted" in answer else {}
        scores = np.clip(scores, -MAX_LOGIT, MAX_LOGIT).astype(np.float32)
        return ModelAnswer(
            scores, _ranges(answer.get("evidence", {})), marks, task.predicted(answer), answer.get("path")
        )

    def learn(self, progress: Progress) -> None:
        names, material = self._material.names_with(progress.learnt.values()), self._material
        if material.task == MultiLabel.name:
            self.task: LabellingTask = MultiLabel(list(names), "mean", False, [0.5] * len(names))
        else:
            self.task = Classification(list(names), "mean", hierarchy_separator=material.separator)
        self.quick.fit(self.task, names, progress)
        self._stack = self._fitted_stack(progress)

    def _fitted_stack(self, progress: Progress) -> Stack:
        """On the decisions alone, as the model may have learnt earlier labels. They are too odd to set a bias."""
        no_bias = np.zeros(len(self.task.label_names))
        if not self.start:
            return Stack({"quick": 1.0}, no_bias)
        rows = [
            row
            for row, number in enumerate(self.quick.labelled)
            if number in self.start.answers and number not in self._material.seen_by_model
        ]
        if len(rows) < MIN_TO_WEIGH:
            return Stack({"model": 1.0}, no_bias)
        quick = self.quick.out_of_fold()[rows]
        model = self._model_scores([self.start.answers[self.quick.labelled[row]] for row in rows], quick)
        return replace(stack(self.task, self.quick.targets[rows], {"model": model, "quick": quick}), bias=no_bias)

    def _model_scores(self, answers: Sequence[ModelAnswer], quick: np.ndarray) -> np.ndarray:
        """[N, K]. A class that the model lacks stands as the quick learner sets it against the others."""
        known, scores = len(answers[0].scores), quick.copy()
        scores[:, :known] = [one.scores for one in answers]
        if isinstance(self.task, Classification):
            scores[:, known:] += (scores[:, :known].max(1) - quick[:, :known].max(1))[:, None]
        return scores

    def _blended(self, quick: np.ndarray, answers: Sequence[ModelAnswer]) -> list[Prediction]:
        members = {"quick": quick} | ({"model": self._model_scores(answers, quick)} if answers else {})
        if "quick" not in self._stack.weights:  # a decision or two on a new class must not overrule the model
            members["model"][:, len(answers[0].scores) :] = -2 * MAX_LOGIT
        blended = list(map(self.task.prediction, self._stack.scores(members)))
        if not answers:
            return blended
        return [self._with_marks(answer, own) for answer, own in zip(blended, answers, strict=True)]

    def _with_marks(self, answer: Prediction, own: ModelAnswer) -> Prediction:
        """The model's acceptance holds only for the answer that it gave itself. Alone, it has its own probabilities."""
        assert self.start
        task, is_the_models = self.start.model.task, set(own.labels) == set(self.task.predicted(answer))
        if isinstance(task, MultiLabel) and "quick" not in self._stack.weights:
            chances = task.expected(own.scores + _cuts(task)).tolist()
            answer["probabilities"] |= zip(task.label_names, chances, strict=True)
        if is_the_models and own.path and "path" in answer:
            answer["path"] = [
                step | {key: theirs[key] for key in ("accepted",) if key in theirs}
                for step, theirs in zip(answer["path"], own.path, strict=False)
            ]
        return answer | own.marks | ({} if is_the_models or "accepted" not in own.marks else {"accepted": False})

    def _answers(self, numbers: Iterable[int]) -> dict[int, Prediction]:
        """Of those that the starting model has reached."""
        start = self.start
        numbers = [number for number in numbers if not start or number in start.answers]
        own = [start.answers[number] for number in numbers] if start else []
        return dict(zip(numbers, self._blended(self.quick.scores(numbers), own), strict=True)) if numbers else {}

    def read_on(self, progress: Progress) -> bool:
        if self.start:
            return self.start.read_on([*self.wanted, *progress.scored, *progress.decided], progress)
        return self.quick.read_on(progress)

    def reading(self, progress: Progress) -> tuple[int, int]:
        if self.start:
            return self.start.reading(progress)
        return len(self.quick.vectors), len(self.quick.vectors) + len(self.quick.unread(progress))

    def most_instructive(self, progress: Progress) -> list[int]:
        answers, documents = self._answers(filter(progress.is_open, self.quick.rows)), self._material.documents
        doubts = {number: uncertainty(answer) for number, answer in answers.items()}
        unsure = heapq.nlargest(QUEUE_LENGTH, doubts, key=doubts.__getitem__)
        latest = [documents[number] for number in list(progress.decided)[-QUEUE_LENGTH:]]
        openings = [
            [one._replace(text=one.text[:2000]) for one in own] for own in (map(documents.__getitem__, unsure), latest)
        ]
        varied = (
            choose_rows(openings[0], np.array([doubts[number] for number in unsure]), VARIED, openings[1])
            if unsure
            else []
        )
        return list(dict.fromkeys([*(unsure[row] for row in varied), *unsure]))

    def proposals(self, numbers: Sequence[int]) -> dict[int, Proposal]:
        found, room = {}, MAX_EXPLAINED_CHARACTERS
        for number, answer in self._answers(numbers).items():
            labels, chances = self.task.predicted(answer), answer["probabilities"]
            own = self.start.answers[number] if self.start else None
            is_the_models, key = own is not None and set(own.labels) == set(labels), (number, tuple(labels))
            if key not in self._evidence and room > 0 and not is_the_models:
                self._evidence[key] = self._evidence_for(self._material.documents[number], answer)
                room -= len(self._material.documents[number].text)
            likeliest = heapq.nlargest(OPTIONS, chances, key=chances.__getitem__)
            marks: Proposal = {key: answer[key] for key in ("path", "in_scope", "accepted") if key in answer}
            found[number] = {
                "value": answer.get("label", labels),
                "options": [{"label": name, "probability": chances[name]} for name in likeliest],
                "evidence": own.evidence if own and is_the_models else self._evidence.get(key, {}),
                **marks,
            }
        return found

    def _evidence_for(self, example: Example, answer: Prediction) -> dict[str, list[dict[str, int]]]:
        """None where the document is a single passage."""
        words = Words.of([example])
        if len(words.passages.starts) < 2:
            return {}
        ranges = [{"start": start, "end": end} for start, end in words.passage_offsets(0, example.text).tolist()]
        scores = self.quick.models[0].span_scores(words, words.passages)
        return _ranges(self.task.evidence_from(example, answer, ranges, scores - scores.mean(0))["evidence"])

    def score(self, progress: Progress) -> Score | None:
        answers = self._answers(progress.scored)
        if len(answers) < max(len(progress.scored), MIN_SCORED):
            return None
        examples = [self._material.example(number, progress.labels[number]) for number in answers]
        score = main_score(self.task, examples, list(answers.values()))
        if isinstance(self.task, MultiLabel):
            return score
        # Clopper and Pearson's interval: Wilson's is too narrow for a few dozen answers that are nearly all right.
        low, high = stats.binomtest(round(score.value * len(answers)), len(answers)).proportion_ci(LEVEL)
        return score._replace(low=low, high=high)

    def stream(self, examples: Iterable[Example]) -> Iterator[Prediction]:
        for chunk in chunks(examples, CHUNK_CHARACTERS // 8):
            own = list(map(self._kept, self.start.model.stream(chunk))) if self.start else []
            yield from self._blended(self.quick.scores_of(chunk), own)


def _logits(task: LabellingTask, chances: Sequence[float]) -> np.ndarray:
    return task.scores_for(np.clip(chances, 1e-9, 1 - 1e-9))


def _cuts(task: LabellingTask) -> np.ndarray | float:
    """Less these, a logit of 0 is at each label's threshold, as it is for the quick learner."""
    return _logits(task, task.thresholds) if isinstance(task, MultiLabel) else 0.0


def _ranges(evidence: dict[str, list[Prediction]]) -> dict[str, list[dict[str, int]]]:
    return {label: [{"start": one["start"], "end": one["end"]} for one in own] for label, own in evidence.items()}
