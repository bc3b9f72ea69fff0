"""An encoder, fine-tuned to tag the located values in the passages where the linear member finds likely ones."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from ernie.automl.budget import Budget, Speed
from ernie.automl.encoders import OPENING_SECONDS, SearchEncoder, open_encoder
from ernie.automl.field_problem import FieldProblem
from ernie.automl.fine_tuning import fine_tune
from ernie.automl.learners.base import Learner
from ernie.automl.stages import Candidate, StageResult
from ernie.automl.tuning_plans import TRAINING_COST
from ernie.inference.loop import NotFinite
from ernie.inference.members.field_encoder import MAX_SHARE, MIN_WORDS, FieldEncoderMember, excerpt_example, excerpts
from ernie.inference.members.field_words import field_texts
from ernie.inference.predictor import Predictor, open_engine
from ernie.linear.smooth_max import passages_of
from ernie.splits import Fold
from ernie.tasks import Example
from ernie.tasks.embedding import Embedding
from ernie.tasks.fields.tagging import Mark, marks_of
from ernie.training.checkpoints import write_model
from ernie.training.hyperparameters import MEASURED, MEASURED_WIDTH, SPARSE_HEAD_RATE_RATIO
from reader.corpus import Corpus

log = logging.getLogger(__name__)

STEP_TOKENS = 400  # small steps, since a new head needs many
MIN_TOKENS = 60_000  # to train on in all; a tagger learns nothing from fewer
MAX_EPOCHS, ENOUGH_EPOCHS = 12, 6
MAX_SCORED, MIN_TEXTS = 150, 10
MEASURED_EXCERPTS = 12


class FieldEncoder(Learner[FieldProblem]):
    name = "tagger"
    problem_type = FieldProblem
    scores_every_text = False

    def applies(self, problem: FieldProblem) -> bool:
        return (
            problem.can_be_scored
            and len(problem) >= MIN_TEXTS
            and any(not field.choices for field in problem.task.schema)
        )

    def estimate_seconds(self, problem: FieldProblem) -> float:
        return 2 * OPENING_SECONDS

    def note_if_skipped(self, problem: FieldProblem, budget: Budget) -> str:
        return "There was no time to fine-tune an encoder, which can add a point or two: try --time_limit 600."

    def learn(self, problem: FieldProblem, budget: Budget) -> StageResult:
        encoder = open_encoder(problem, budget)
        if isinstance(encoder, str):
            return StageResult(notes=[encoder])
        try:
            return _Tagging(problem, budget, encoder).result() or StageResult(
                notes=[self.note_if_skipped(problem, budget)]
            )
        except NotFinite:
            return StageResult(notes=["Fine-tuning diverged, and is left out."])


class _Tagging:
    def __init__(self, problem: FieldProblem, budget: Budget, encoder: SearchEncoder) -> None:
        self.problem, self.budget, self.encoder, self._began = problem, budget, encoder, budget.spent
        self._excerpts = [_marked_excerpts(problem, row) for row in range(len(problem))]
        tokenizer = encoder.spec.tokenizer
        self._tokens = np.array([len(Corpus.tokenize(own, tokenizer).tokens) + 2 * len(own) for own in self._excerpts])

    def result(self) -> StageResult | None:
        """One run, with a fold held out. Where so few texts leave time, further folds, and then a run on every text."""
        problem, budget = self.problem, self.budget
        if not self._tokens.any():
            return None
        pace = self._tokens_per_second()
        words = max(MIN_WORDS, MAX_SHARE * problem.words / len(problem))
        speed = Speed(
            pace * min(words, problem.words / len(problem)) / self._tokens.mean(), words, self.encoder.disk_seconds
        )
        spare = budget.scoring_seconds(speed) + 3 * self.encoder.disk_seconds
        first, *others = (Fold(train, scored[:MAX_SCORED]) for train, scored in problem.splitter.folds())
        epoch_seconds = TRAINING_COST * self._tokens[first.train].sum() / pace
        seconds = budget.left - spare - self._tokens[first.scored].sum() / pace
        if seconds * pace / TRAINING_COST < min(MIN_TOKENS, ENOUGH_EPOCHS * self._tokens[first.train].sum()):
            return None
        runs = min(int(seconds / (ENOUGH_EPOCHS * epoch_seconds)), len(others) + 2)
        # A single run plans too many steps rather than too few: its schedule then follows the clock.
        epochs = min(
            round(seconds / epoch_seconds / runs) if runs > 1 else int(seconds / epoch_seconds) + 1, MAX_EPOCHS
        )

        out_of_fold, longest = np.full((problem.bounds[-1], 1), np.nan, np.float32), 0.0
        for train, scored in (first, *others):
            if longest and budget.left - spare < 2.3 * longest:  # this fold, and the last run
                break
            before = budget.spent
            member = self._fit(train, epochs, budget.left - spare - self._tokens[scored].sum() / pace)
            out_of_fold[passages_of(problem.bounds, scored)[0]] = member.decision_function(
                problem.with_proposals(scored)
            )
            longest = max(longest, budget.spent - before)
        if budget.left - spare > longest:
            member = self._fit(np.arange(len(problem)), epochs, budget.left - spare)
        candidate = Candidate(
            f"{self.encoder.title}, fine-tuned", out_of_fold, member, budget.spent - self._began, speed
        )
        return StageResult({FieldEncoder.name: candidate})

    def _tokens_per_second(self) -> float:
        spec = replace(self.encoder.spec, task=Embedding())
        reader = Predictor(spec, open_engine(spec, self.encoder.weights.tensors, self.problem.options))
        sample = [one for own in self._excerpts for one in own][:MEASURED_EXCERPTS]
        with self.budget.paused():  # the first use compiles the CPU's kernels, which is start-up
            list(reader.stream(sample[:1]))
        began = self.budget.spent
        list(reader.stream(sample))
        return (len(Corpus.tokenize(sample, spec.tokenizer).tokens) + 2 * len(sample)) / max(
            self.budget.spent - began, 1e-3
        )

    def _fit(self, rows: np.ndarray, epochs: int, seconds: float) -> FieldEncoderMember:
        spec, examples = (
            self.encoder.spec,
            [one for row in rows for one in self._excerpts[row]] or [one for own in self._excerpts for one in own][:1],
        )
        hyperparameters = replace(
            MEASURED,
            epoch=epochs,
            batch_size=max(1, round(STEP_TOKENS * len(examples) / max(self._tokens[rows].sum(), 1))),
            learning_rate=MEASURED.learning_rate * min(1, MEASURED_WIDTH / spec.config.hidden_size),
            head_rate_ratio=SPARSE_HEAD_RATE_RATIO,
            stratify=False,
        )
        log.info("Fine-tuning for %d epoch(s) on passages of %s documents.", epochs, f"{len(rows):,}")
        corpus, tensors = Corpus.tokenize(examples, spec.tokenizer, offsets=True), self.encoder.weights.tensors
        predictor, model = fine_tune(
            self.problem, self.budget, seconds, spec, tensors, examples, corpus, hyperparameters
        )
        return FieldEncoderMember(predictor, "own", None, partial(write_model, model=model))


def _marked_excerpts(problem: FieldProblem, row: int) -> list[Example]:
    """Of a right value's places, the one that the linear member prefers is taught, and the others are not judged."""
    text, values, located = field_texts(problem.texts)[row], problem.proposed[row], problem.located[row]
    marks = [mark._replace(weight=mark.weight * (mark.weight == 1)) for mark in marks_of(located, text)]
    for number, value, span, _ in values.proposals:
        if span and any(value.key == true.key for true in located.values[number]):
            marks.append(Mark(number, int(text.starts[span[0]]), int(text.ends[span[1]]), 1.0))
    found = []
    for span in excerpts(text, values):
        start, end = int(text.starts[span[0]]), int(text.ends[span[1]])
        own = [
            Mark(one.field, one.start - start, one.end - start, one.weight * (start <= one.start and one.end <= end))
            for one in marks
            if one.start < end and start < one.end
        ]
        found.append(excerpt_example(text, span)._replace(extra=own))
    return found
