"""The problem of `--task fields`. Its learners score the values that were proposed for each document."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ernie.automl.blending import Choice
from ernie.automl.problem import BaseProblem
from ernie.automl.stages import Candidate
from ernie.inference.field_blend import FieldBlend
from ernie.inference.members import Batch
from ernie.inference.members.field_words import field_texts, proposed_values
from ernie.linear.fields.baseline import FieldBaseline
from ernie.linear.fields.stacking import FieldStack, measures
from ernie.linear.folds import covered
from ernie.splits import Splitter
from ernie.tasks import Task
from ernie.tasks.decisions import Answered, acceptance, decide, own_thresholds
from ernie.tasks.fields import Fields
from ernie.tasks.fields.answers import ScoredValues
from ernie.tasks.fields.mentions import Value
from ernie.tasks.fields.proposals import Located, Proposal
from ernie.tasks.intervals import Score, main_score
from ernie.tasks.logistic import log_loss
from ernie.tasks.numerics import sigmoid
from reader.corpus import bounds_of

PROPOSER = "values"  # the learner whose member proposes
MIN_GAIN = 3.0  # in nats over all documents: what a further member must take off the loss
FEW_SCORED = 20  # documents; with fewer, an encoder gets the benefit of the doubt, since it nearly always helps


@dataclass(frozen=True, kw_only=True)
class FieldProblem(BaseProblem):
    """Its out-of-fold scores have a row for each proposed value of each text."""

    task: Fields
    splitter: Splitter
    weights: np.ndarray  # [texts]; a family of near-duplicates weighs as one document

    @cached_property
    def located(self) -> list[Located]:
        pairs = zip(self.examples, field_texts(self.texts), strict=True)
        return self.texts.feature(
            "located", lambda: [Located.of(self.task.schema, self.task.cells(one), text) for one, text in pairs]
        )

    @cached_property
    def proposed(self) -> list[ScoredValues]:
        """For each text, by models that did not learn from it."""
        return [
            ScoredValues(
                [Proposal(number, Value(key, shown), span and tuple(span)) for number, key, shown, span, _ in own],
                np.array([row[-1] for row in own]),
            )
            for own in self.results[PROPOSER].facts["proposed"]
        ]

    @staticmethod
    def as_fact(values: ScoredValues) -> list[list[object]]:
        return [
            [one.field, *one.value, one.span, score]
            for one, score in zip(values.proposals, values.scores.tolist(), strict=True)
        ]

    @cached_property
    def bounds(self) -> np.ndarray:
        """[texts + 1], where each one's values start."""
        return bounds_of([np.array([len(own.scores) for own in self.proposed])])

    def with_proposals(self, rows: np.ndarray) -> Batch:
        """Those texts, as a member gets them after the proposer."""
        batch = self.texts[rows]
        field_texts_of_all = field_texts(self.texts)
        batch.feature("field texts", lambda: [field_texts_of_all[row] for row in rows])
        proposed_values(batch)[:] = [self.proposed[row] for row in rows]
        return batch

    def choose(self, candidates: Mapping[str, Candidate]) -> Choice:
        """A further member stays if it lowers the loss on the texts that it scored, and costs no coverage."""
        choice, kept = self.blend_of({PROPOSER: candidates[PROPOSER]}), {PROPOSER: candidates[PROPOSER]}
        for name in (name for name in candidates if name != PROPOSER):
            more = kept | {name: candidates[name]}
            assert isinstance(choice.blend, FieldBlend)
            joined, logits = self._logits(more)
            rows = covered(logits)
            before = self._fitted(choice.blend.stack, kept, rows)  # on the same texts, or it would seem worse
            losses = [log_loss(self._scores(stack, more)[rows], self._truth[1][rows]) for stack in (before, joined)]
            scored = len(np.unique(np.searchsorted(self.bounds, np.flatnonzero(rows), "right")))
            if losses[0] - losses[1] >= min(MIN_GAIN, MIN_GAIN * (scored / FEW_SCORED - 1)):
                other = self.blend_of(more)
                if other.coverage >= choice.coverage and (other.coverage or not self.options.target_precision):
                    choice, kept = other, more
        return choice

    def score(self, task: Task, scores: np.ndarray) -> Score | None:
        assert isinstance(task, Fields)
        found = self.answered(task, scores)
        return main_score(task, found.examples, found.answers, found.groups) if found.examples else None

    def score_alone(self, candidate: Candidate) -> Score | None:
        return self.score(self.task, self._logits({"own": candidate})[1])

    def scoring_every_text(self) -> "FieldProblem":
        return replace(self, splitter=replace(self.splitter, scores_every_row=True))

    def baseline(self) -> FieldBaseline:
        return FieldBaseline.fit(self.task, self.examples)

    def answered(self, task: Fields, scores: np.ndarray) -> Answered:
        """The texts that have out-of-fold `scores` [values, 1], with the answers that those give."""
        parts, texts = np.split(scores[:, 0], self.bounds[1:-1]), field_texts(self.texts)
        has_scores = np.array([not np.isnan(own).any() for own in parts])
        if not has_scores.all():  # a text without proposals has no NaN to show that it was left unscored
            has_scores &= np.diff(self.bounds) > 0
        rows = np.flatnonzero(has_scores & self.can_be_scored)
        answers = [task.answer(texts[row], self.proposed[row], sigmoid(parts[row])) for row in rows]
        return Answered(task, [self.examples[row] for row in rows], answers, self.splitter.groups[rows])

    def blend_of(self, candidates: Mapping[str, Candidate]) -> Choice:
        stack, logits = self._logits(candidates)
        # Blanks are calibrated on every text, with the first member's answer where the others have none.
        first = self._logits(dict(list(candidates.items())[:1]))[1]
        task = decide(self.answered(self.task, np.where(np.isnan(logits), first, logits)), [own_thresholds]).task
        assert isinstance(task, Fields)
        task = decide(self.answered(task, logits), [acceptance(self.options.target_precision)]).task
        assert isinstance(task, Fields)
        rows = covered(logits)
        spreads = {
            name: np.abs(self._measured(one)[rows] @ stack.weights[name]).sum() + 1e-9
            for name, one in candidates.items()
        }
        blend = FieldBlend(
            task, self.options.named_columns, {name: one.member for name, one in candidates.items()}, stack
        )
        return Choice(blend, logits, {name: float(own / sum(spreads.values())) for name, own in spreads.items()})

    def _logits(self, candidates: Mapping[str, Candidate]) -> tuple[FieldStack, np.ndarray]:
        """The members join one by one, so that each is fitted on all the texts that it scored."""
        (first, *others), rows = candidates, covered(next(iter(candidates.values())).out_of_fold)
        stack = self._fitted(FieldStack.of_one(first, len(self.task.schema)), candidates, rows)
        for name in others:
            rows = rows & covered(candidates[name].out_of_fold)
            measured = {own: self._measured(candidates[own])[rows] for own in (*stack.weights, name)}
            stack = self._fitted(stack.joined_by(name, measured, self._truth[0][rows]), candidates, rows)
        return stack, np.where(rows, self._scores(stack, candidates), np.nan)[:, None]

    def _fitted(self, start: FieldStack, candidates: Mapping[str, Candidate], rows: np.ndarray) -> FieldStack:
        measured = {name: self._measured(candidates[name])[rows] for name in start.weights}
        return start.fitted(measured, *(own[rows] for own in self._truth))

    def _scores(self, stack: FieldStack, candidates: Mapping[str, Candidate]) -> np.ndarray:
        return stack.logits({name: self._measured(candidates[name]) for name in stack.weights}, self._truth[0])

    def _measured(self, candidate: Candidate) -> np.ndarray:
        def compute() -> np.ndarray:
            parts = np.split(np.nan_to_num(candidate.out_of_fold[:, 0]), self.bounds[1:-1])
            return np.concatenate(
                [measures(self.task.schema, *pair) for pair in zip(self.proposed, parts, strict=True)]
            )

        return self.texts.feature(("measures", candidate.out_of_fold.tobytes()), compute)

    @cached_property
    def _truth(self) -> tuple[np.ndarray, np.ndarray]:
        """[values] twice: each one's field, and whether it is right."""
        keys = map(self.task.true_keys, self.examples)
        rows = [
            (one.field, one.value.key in true[one.field])
            for own, true in zip(self.proposed, keys, strict=True)
            for one in own.proposals
        ]
        numbers, right = np.reshape(rows, (-1, 2)).T
        return numbers.astype(int), right.astype(float)
