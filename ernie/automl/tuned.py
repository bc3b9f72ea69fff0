"""The last stage: fine-tuning from the frozen head, sized to the time left from the speed that reading had."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.candidates import Candidate, Findings
from ernie.automl.encoders import Encoder, reading_order
from ernie.automl.frozen import Vectors
from ernie.inference.blend import EncoderMember
from ernie.inference.blend_folder import StoredEncoder
from ernie.inference.paddle_engine import PaddleEngine
from ernie.inference.predictor import Predictor
from ernie.linear.folds import FOLDS, Fit, covered, stratified_order
from ernie.linear.vector_heads import HeadLearner
from ernie.models.nn.model import Model
from ernie.models.nn.tuning import freeze
from ernie.options import TrainOptions
from ernie.runtime.logs import silenced
from ernie.tasks.base import Document
from ernie.training.checkpoints import RunState, write_model
from ernie.training.datasets import Dataset
from ernie.training.hyperparameters import hyperparameters_for
from ernie.training.loop import Run, Trainer
from ernie.training.precision import Precision
from ernie.training.progress import EventLog
from ernie.training.run_folder import RunFolder
from ernie.training.world import World
from reader.corpus import Corpus

log = logging.getLogger(__name__)

TRAINING_COST = 2.6  # of a token, against reading it
STEP_COST = 30  # what each document adds for the optimizer's step, in tokens
FROZEN_SHARE = 1 / 3  # of the layers, on a CPU: a fifth faster, for no loss that we could measure
RATE_SHARE = 0.5  # of `train`'s default, which was chosen for six layers
LEAST_DOCUMENTS, LEAST_TOKENS = 20, 100_000  # less teaches an encoder nothing, unless it is the whole file
ENOUGH_HELD_OUT = 400
ENOUGH_DOCUMENTS, ENOUGH_PER_LABEL = 3000, 30  # with more, it is better to leave some out than to cut them all
MOST_EPOCHS = 3


@dataclass(frozen=True)
class Plan:
    train: np.ndarray  # rows
    held: np.ndarray  # rows
    segments: int  # of a document, at most; twice as many are scored
    epochs: int


class Tuner:
    def __init__(
        self, encoder: Encoder, frozen: Findings, budget: Budget, options: TrainOptions, half: str | None
    ) -> None:
        self._half = half
        self.encoder, self.data, self.budget, self.options = encoder, encoder.data, budget, options
        self.speed, self.by_passage = frozen.facts["speed"], frozen.facts["combine"] == "max"
        self._names = frozen.arrays["names"]
        self._vectors = Vectors(*(frozen.arrays[name] for name in ("segments", "widths", "bounds")))
        self._counts = np.array(list(map(len, encoder.windows)))
        self._order = stratified_order(self.data.targets[self.data.rows])
        self._defaults = hyperparameters_for(
            encoder.weights, options, encoder.spec.reading.max_seq_len, self.data.known, self.data.task, "probe"
        )

    @property
    def _left(self) -> float:
        return (
            self.budget.left - 2 * self.encoder.closing_seconds(self.speed, self.budget) - 2 * self.encoder.disk_seconds
        )

    def learn(self, folder: Path, event_log: EventLog, earns_place: Callable[[Candidate], bool]) -> Findings:
        """One run, with a fold held out. Time allowing, further folds, and then a run on every document."""
        data, budget, began = self.data, self.budget, self.budget.spent
        if data.known < LEAST_DOCUMENTS:
            return Findings()
        whole = self._fold(0, int(self._counts.max()), self._defaults.epoch)
        plan = self._within(whole, self._left)
        more = f"about {self._seconds(whole) - max(self._left, 0):,.0f} s more"
        if plan is None:
            return Findings(notes=[f"There was no time for fine-tuning, which often adds a point: it needs {more}."])
        share = self._tokens(plan.train, plan.segments) / self._tokens(whole.train, whole.segments)
        notes = [f"Fine-tuning saw {share:.0%} of its text; all of it needs {more}."] if share < 0.995 else []

        held_out = np.full(data.targets[data.rows].shape, np.nan, np.float32)
        scoring = self._reading_seconds(plan)
        model = self._train(plan, self._left - scoring, event_log)
        held_out[plan.held], unseen = (self._scores(model, rows, plan) for rows in (plan.held, data.held_back))
        first = budget.spent - began
        everything = replace(plan, train=data.all_rows)
        last = (first - scoring / 2) * len(data.examples) / len(plan.train)
        for fold in range(1, FOLDS):
            if share < 1 or covered(held_out).sum() >= ENOUGH_HELD_OUT or first + last > self._left:
                break
            other = self._fold(fold, plan.segments, plan.epochs)
            held_out[other.held] = self._scores(self._train(other, 1.5 * first, EventLog(None)), other.held, other)

        title = f"{self.encoder.title}, fine-tuned"
        candidate = Candidate(title, held_out, unseen, StoredEncoder(folder / "tuned", "own"), 0)
        if share == 1 and last < self._left and earns_place(candidate):
            model = self._train(everything, self._left, EventLog(None))
        (folder / "tuned").mkdir()
        write_model(folder / "tuned", model)
        return Findings({"tuned": replace(candidate, seconds=budget.spent - began)}, notes)

    # Sizing

    def _fold(self, fold: int, segments: int, epochs: int) -> Plan:
        generator = np.random.default_rng(fold)
        held = generator.permutation(self._order[fold::FOLDS])[:ENOUGH_HELD_OUT]
        return Plan(generator.permutation(np.setdiff1d(self._order, held)), held, segments, epochs)

    def _within(self, whole: Plan, seconds: float) -> Plan | None:
        """The largest plan that fits: with fewer epochs, then fewer documents if they are many, then excerpts."""
        for epochs in range(max(MOST_EPOCHS, whole.epochs), 0, -1):
            plan = replace(whole, epochs=epochs)
            if epochs > whole.epochs and (seconds > 2.5 * self._seconds(whole) or epochs > whole.epochs + 1):
                continue  # a second run, on every document, is worth more
            if self._seconds(plan) <= seconds:
                return plan
        enough = max(ENOUGH_DOCUMENTS, ENOUGH_PER_LABEL * self.data.targets.shape[1])
        least = min(LEAST_TOKENS, self._tokens(whole.train, whole.segments) / 2)
        while self._tokens(plan.train, plan.segments) >= least and len(plan.train) >= LEAST_DOCUMENTS / 2:
            if self._seconds(plan) <= seconds:
                return plan
            if len(plan.train) > enough or plan.segments == 1 or self.by_passage:  # an excerpt may miss the passage
                plan = replace(plan, train=plan.train[: int(0.95 * len(plan.train))])
            else:
                plan = replace(plan, segments=int(0.95 * plan.segments))
        return None

    def _tokens(self, rows: np.ndarray, segments: int) -> float:
        return float((self.encoder.corpus.lengths[rows] * np.minimum(1, segments / self._counts[rows])).sum())

    def _reading_seconds(self, plan: Plan) -> float:
        return self._tokens(np.concatenate([plan.held, self.data.held_back]), 2 * plan.segments) / self.speed

    def _seconds(self, plan: Plan) -> float:
        cost = TRAINING_COST * self._tokens(plan.train, plan.segments)
        if self.by_passage:  # all segments are read, and at most twelve of them trained
            cost = self._tokens(plan.train, plan.segments) + TRAINING_COST * self._tokens(plan.train, 12)
        return plan.epochs * (cost + STEP_COST * len(plan.train)) / self.speed + self._reading_seconds(plan)

    # Running

    def _documents(self, rows: Sequence[int] | np.ndarray, segments: int) -> list[Document]:
        documents = []
        for row in rows:
            windows, tokens = self.encoder.windows[row], self.encoder.corpus.texts(row)
            if len(windows) > segments:
                tokens = self.encoder.excerpt(row, [windows[n] for n in reading_order(len(windows))[:segments]])
            documents.append(Document(self.data.examples[row], tokens, None))
        return documents

    def _head(self, rows: np.ndarray) -> Fit:
        """Fitted again, since the frozen stage's own has seen the documents that are held out here."""
        data, vectors = self.data, self._vectors
        rows = rows[vectors.read[rows]]
        if self.by_passage:
            return HeadLearner(data.task, vectors.segments, data.targets).segment_probe(
                rows, vectors.bounds, self._names
            )
        return HeadLearner(data.task, vectors.means(), data.targets).probe(rows)

    def _train(self, plan: Plan, seconds: float, event_log: EventLog) -> Model:
        began, task = self.budget.spent, self.data.task
        combine = "max" if self.by_passage else getattr(task, "combine", "mean")
        spec, tensors = self.encoder.with_head(self._head(plan.train), combine)
        model = Model(spec)
        with self.budget.paused():  # start-up
            model.warm_up()
        if model.on_cpu:
            freeze(model.encoder, math.floor(FROZEN_SHARE * spec.config.num_hidden_layers))
        fresh = model.load(tensors, self.encoder.name)
        model.initialize(fresh, self.options.random_seed)

        documents = self._documents(plan.train, plan.segments)
        corpus = Corpus.of_tokens(one.tokens for one in documents)
        train = Dataset("train", [one.example for one in documents], corpus, np.zeros(0, np.uint64))
        options = replace(self.options, max_seconds=max(seconds - (self.budget.spent - began), 1e-3))
        rate = RATE_SHARE * self._defaults.learning_rate
        hyperparameters = replace(self._defaults, epoch=plan.epochs, learning_rate=rate, head_init="random")
        run = Run(options, hyperparameters, model, World(), RunFolder(options.checkpoints), event_log)
        log.info(
            "Fine-tuning for %d epoch(s) on %s documents, %s tokens.",
            plan.epochs, f"{len(train):,}", f"{len(corpus.tokens):,}",
        )  # fmt: skip
        with silenced("ernie.training.loop"):
            Trainer(run, train, None, RunState({}, fresh), Precision(self._half, options, model.on_cpu)).take_steps()
        return model

    def _scores(self, model: Model, rows: np.ndarray, plan: Plan) -> np.ndarray:
        member = EncoderMember(
            Predictor(model.spec, PaddleEngine(model, self.options.max_batch_tokens, self._half)), "own"
        )
        scores = np.zeros((len(rows), self.data.targets.shape[1]), np.float32)
        for start in range(0, len(rows), 64):
            documents = self._documents(rows[start : start + 64], 2 * plan.segments)
            scores[start : start + 64] = [one.scores for one in member.read_documents(documents)]
        return scores
