"""Fields without an encoder: a tagger proposes values, a ranker ranks them, and word models classify the choices."""

from dataclasses import replace
from itertools import groupby

import numpy as np
from scipy import sparse

from ernie.automl.budget import Budget, Speed
from ernie.automl.field_problem import PROPOSER, FieldProblem
from ernie.automl.learners.base import Learner
from ernie.automl.stages import Candidate, StageResult
from ernie.inference.members.field_words import FieldWordsMember, choice_odds, field_texts, proposals_for, scored_values
from ernie.linear.baseline import baseline_parts
from ernie.linear.fields.cues import Cues
from ernie.linear.fields.known_values import KnownValues
from ernie.linear.fields.proposal_features import ProposalFeatures
from ernie.linear.fields.ranker import RankedCells, Ranker, feature_matrix, fit_ranker
from ernie.linear.fields.tagger import TaggedWords, Tagger
from ernie.linear.folds import Supervision
from ernie.linear.word_learner import Fitted, WordFitter
from ernie.splits import FOLDS
from ernie.tasks.classification import Classification
from ernie.tasks.fields.proposals import Proposal
from ernie.tasks.multi_label import MultiLabel
from reader.corpus import bounds_of

SPEED = Speed(words_per_second=20_000)
FEW_TEXTS, MANY_FOLDS = 80, 10  # with few texts, a fold must not lack many of them


class FieldWords(Learner[FieldProblem]):
    name = PROPOSER
    problem_type = FieldProblem

    def estimate_seconds(self, problem: FieldProblem) -> float:
        return 0.0  # a run must end in a model, and a file that is too large for this has been sampled

    def learn(self, problem: FieldProblem, budget: Budget) -> StageResult:
        """The ranker learns from out-of-fold proposals, which are as faulty as those for new documents will be."""
        with budget.paused():  # start-up
            Tagger.warm_up()
        began, fields, texts = budget.spent, problem.task.schema, field_texts(problem.texts)
        cues, folds = list(map(Cues, texts)), MANY_FOLDS if len(problem) < FEW_TEXTS else FOLDS
        words = TaggedWords.of(cues, problem.located)

        def proposer(rows: np.ndarray) -> tuple[Tagger, KnownValues]:
            return Tagger.fit(words, rows), KnownValues.of(fields, ((texts[row], problem.located[row]) for row in rows))

        found: dict[int, tuple[list[Proposal], ProposalFeatures]] = {}
        for train, scored in replace(problem.splitter, scores_every_row=True).folds(folds):
            own = proposer(train)
            found |= {row: proposals_for(fields, cues[row], *own) for row in scored.tolist()}
        proposals = [found[row][0] for row in range(len(problem))]
        slots, features = feature_matrix([found.pop(row)[1] for row in range(len(problem))])
        cells, text_of_cell = _cells(problem, proposals, features)

        bounds, scores = bounds_of([np.array(list(map(len, proposals)))]), dict[int, np.ndarray]()
        for train, scored in problem.splitter.folds(folds):
            own_scores = features @ fit_ranker(
                cells.of_cells(np.flatnonzero(np.isin(text_of_cell, train) & (cells.weights > 0)))
            )
            scores |= {row: own_scores[bounds[row] : bounds[row + 1]] for row in scored.tolist()}
        ranker = Ranker(slots, fit_ranker(cells.of_cells(np.flatnonzero(cells.weights > 0))))
        choices = {number: _choice_model(problem, number) for number, field in enumerate(fields) if field.choices}

        odds = {number: choice_odds(fields[number], own.out_of_fold) for number, own in choices.items()}
        values, out_of_fold = [], []
        for row, text in enumerate(texts):
            own_odds = {number: own[row] for number, own in odds.items()}
            is_scored = row in scores and not any(np.isnan(own).any() for own in own_odds.values())
            ranked = scores[row] if row in scores else features[bounds[row] : bounds[row + 1]] @ ranker.weights
            values.append(
                scored_values(
                    fields, text, proposals[row], ranked, {key: np.nan_to_num(own) for key, own in own_odds.items()}
                )
            )
            out_of_fold.append(np.where(is_scored, values[-1].scores, np.nan))
        member = FieldWordsMember(
            fields, *proposer(np.arange(len(problem))), ranker, {number: own.model for number, own in choices.items()}
        )
        candidate = Candidate(
            "Words around the values", np.concatenate(out_of_fold)[:, None], member, budget.spent - began, SPEED
        )
        return StageResult({self.name: candidate}, facts={"proposed": list(map(problem.as_fact, values))})


def _cells(
    problem: FieldProblem, proposals: list[list[Proposal]], features: sparse.csr_matrix
) -> tuple[RankedCells, np.ndarray]:
    """And each cell's text. A cell whose value nothing proposed has no weight: it must not teach that there is none."""
    places, right, values, weights, texts = list[int](), [], [], [], []
    for row, (own, located) in enumerate(zip(proposals, problem.located, strict=True)):
        for number, of_field in groupby(own, key=lambda one: one.field):
            true = {value.key for value in located.values[number]}
            counts = {key: len(list(same)) for key, same in groupby(of_field, key=lambda one: one.value.key)}
            places += counts.values()
            right += [key in true for key in counts]
            values.append(len(counts))
            weights.append(problem.weights[row] * (not true or bool(true & counts.keys())))
            texts.append(row)
    place_bounds, value_bounds = (bounds_of([np.array(own, int)]) for own in (places, values))
    return RankedCells(features, place_bounds, value_bounds, np.array(right, bool), np.array(weights)), np.array(texts)


def _choice_model(problem: FieldProblem, number: int) -> Fitted:
    field = problem.task.schema[number]
    keys = [{value.key for value in own.values[number]} for own in problem.located]
    targets = np.array([[key in own for key in field.choices] for own in keys], np.float32)
    task: Classification | MultiLabel = MultiLabel(field.choices, "mean", False, [0.5] * len(field.choices))
    if not field.several:
        targets, task = np.column_stack([targets, ~targets.any(1)]), Classification([*field.choices, ""], "mean", False)
        targets /= targets.sum(1, keepdims=True)
    supervision, rows = Supervision(targets, problem.splitter, problem.weights, np.inf), np.arange(len(problem))
    fitter = WordFitter(task, problem.texts.words, supervision)
    return fitter.blend(baseline_parts(fitter, rows), rows)
