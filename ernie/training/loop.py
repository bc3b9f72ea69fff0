"""The one training loop. A step is a set of whole documents, so only tensors and a RunState outlive it."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

from ernie.inference.loop import NotFinite
from ernie.models.loading.folder import TENSOR_FILE
from ernie.models.nn.layers import stored_parameters
from ernie.models.nn.model import Model
from ernie.options import TrainOptions
from ernie.runtime.threads import CPU_BATCH_TOKENS
from ernie.tasks import task_from
from ernie.tasks.collator import Collator
from ernie.training.checkpoints import OPTIMIZER_FILE, RunState, Stored
from ernie.training.datasets import Dataset
from ernie.training.evaluation import Evaluation, evaluate, in_words
from ernie.training.first_fit import FirstFit
from ernie.training.gradients import Gradients
from ernie.training.hyperparameters import Hyperparameters
from ernie.training.optimizer import Optimizer, rate_ratios
from ernie.training.precision import Precision
from ernie.training.progress import EventLog, Progress
from ernie.training.run_folder import RunFolder
from ernie.training.schedule import Clock, Schedule
from ernie.training.signals import Interrupted, StopRequest
from ernie.training.splitting import strata_of
from ernie.training.tensor_parallel import joined, shared_out
from ernie.training.world import World
from ernie.weights import read_tensors
from ernie.weights.json_files import CONFIG_FILE, read_json
from ernie.weights.tensor_files import Tensors
from reader.plan import Plan, balance
from tokenization.errors import InputError

log = logging.getLogger(__name__)

VALIDATION_STEPS = 1000
GPU_LEAST_TOKENS = 8192  # of a batch, unless a flag asks for fewer; short segments would leave a GPU idle
MAX_SKIPPED_STEPS = 200  # in a row; by then no loss scale is going to help


@dataclass(frozen=True)
class Run:
    """What every stage of a run works with."""

    options: TrainOptions
    hyperparameters: Hyperparameters
    model: Model
    world: World = field(default_factory=World)
    folder: RunFolder | None = None  # without one, nothing is stored
    event_log: EventLog = field(default_factory=lambda: EventLog(None))
    kept_labels: Sequence[int] = ()  # the head's first fit leaves their rows as they are

    @property
    def store(self) -> RunFolder:
        """The folder of a run that has one."""
        assert self.folder is not None
        return self.folder

    def evaluate(self, dataset: Dataset, tune: bool = False) -> Evaluation:
        calibrate, options = self.hyperparameters.version > 1, self.options
        return evaluate(
            self.model, dataset, self.world, options.max_batch_tokens, tune, calibrate, options.target_precision
        )

    def load_model(self, folder: Path) -> None:
        """Rank 0 reads the weights, and passes them on."""
        tensors: Tensors = {}
        self.world.from_leader(lambda: tensors.update(self._whole_weights(folder)))
        for name, value in stored_parameters(self.model).items():
            if self.world.split:
                value.set_value(shared_out(name, tensors.get(name), value.shape, self.world))
            else:
                self.world.broadcast(value)
        stored = self.world.from_leader(lambda: read_json(folder / CONFIG_FILE)["task"])  # with its tuned thresholds
        self.model.spec = replace(self.model.spec, task=task_from(stored))

    def _whole_weights(self, folder: Path) -> Tensors:
        """A model that is not split takes them at once."""
        tensors = read_tensors(folder / TENSOR_FILE)
        if self.world.split:
            return tensors
        self.model.load_trained(tensors, folder)
        return {}

    def whole_model(self) -> Stored:
        """As it is stored. Every rank must call it, and only rank 0 may use it."""
        if not self.world.split:
            return self.model
        whole = {name: joined(name, part, self.world.tensor) for name, part in self.model.tensors().items()}
        return SimpleNamespace(spec=self.model.spec, tensors=lambda: whole)

    def save_model(self, folder: Path) -> None:
        model = self.whole_model()
        self.world.from_leader(lambda: self.store.save_model(folder, model))


def global_batch(options: TrainOptions, hyperparameters: Hyperparameters, world: World) -> int:
    return hyperparameters.batch_size * world.data.size * options.gradient_accumulation_steps


class Trainer:
    def __init__(self, run: Run, train: Dataset, dev: Dataset | None, state: RunState, precision: Precision) -> None:
        options, hyperparameters, model, spec = run.options, run.hyperparameters, run.model, run.model.spec
        self.run, self.train, self.dev, self.state, self.precision = run, train, dev, state, precision
        self.best: Evaluation | None = None  # of best/, if this process wrote it
        lengths = train.corpus.lengths
        self._skipped = 0
        self._saved_at = time.monotonic()

        strata = strata_of(train.examples, spec.task) if hyperparameters.stratify else None
        if options.stratify and strata is None:
            log.warning("--stratify has no effect: these documents have no classes to tell them apart.")
        self.plan = Plan(
            lengths,
            global_batch(options, hyperparameters, run.world),
            hyperparameters.epoch,
            options.random_seed,
            options.in_tokens,
            strata,
            cyclic=hyperparameters.version == 1,
        )
        self.total = min(len(self.plan), options.max_steps or len(self.plan))
        warmup = int(self.total * options.warmup_proportion)
        self.schedule = Schedule(options.lr_scheduler, hyperparameters.learning_rate, warmup, self.total)
        self.clock = Clock(run.world.from_leader(lambda: options.max_seconds), self.total)

        self.optimizer = Optimizer(
            model,
            rate_ratios(model, hyperparameters.layer_decay_ratio, hyperparameters.head_rate_ratio, state.fresh),
            weight_decay=options.weight_decay,
            epsilon=1e-8 if warmup else 1e-6,  # as the original
            max_grad_norm=options.max_grad_norm,
            world=run.world,
            sharded=options.sharding,
        )
        # On a GPU, a batch holds as many positions as the original's did with the same flags.
        gpu_tokens = hyperparameters.batch_size * (1 if options.in_tokens else spec.reading.max_seq_len)
        if options.batch_size is None:
            gpu_tokens = max(gpu_tokens, GPU_LEAST_TOKENS)
        self._max_tokens = options.max_batch_tokens or (CPU_BATCH_TOKENS if model.on_cpu else gpu_tokens)
        self.gradients = Gradients(model, precision)

    def restore(self, checkpoint: Path) -> None:
        if self.state.step > self.total:
            raise InputError(f"{checkpoint} is past this run's {self.total} steps. Raise --epoch or --max_steps.")
        self.run.load_model(checkpoint)
        self.optimizer.restore(read_tensors(checkpoint / OPTIMIZER_FILE) if self.run.world.leads else {})
        self.precision.restore(self.state.precision)
        self.state.out_of_time &= self._time_is_up()  # the limit may have been raised

    def fit(self) -> None:
        run, state, options = self.run, self.state, self.run.options
        if state.step == 0 and run.hyperparameters.head_init == "probe":
            self._fit_head()
        progress = Progress(run.event_log, state.step, self.total, options.skip_steps, run.world.leads)
        with StopRequest() as request, closing(progress):
            while not self._finished():
                self._step(progress)
                if self.dev and self._evaluation_is_due():
                    self._evaluate(self.dev)
                # Signals and clocks differ from rank to rank, so the ranks vote.
                overdue = time.monotonic() - self._saved_at > 60 * options.save_minutes
                stopping, saving = run.world.sum([bool(request.signal_number), overdue])
                if stopping or saving or state.step % options.save_steps == 0 or self._finished():
                    self._save()
                if stopping:
                    message = f"Stopped at step {state.step} and saved. Run the same command again to continue"
                    message += ", but without --overwrite." if options.overwrite else "."
                    raise Interrupted(message, 128 + max(run.world.gather(request.signal_number)))
        run.save_model(run.store.last)
        if state.best_step is None:
            run.save_model(run.store.best)

    def take_steps(self) -> None:
        """Only the steps, for a caller that scores and stores the model itself."""
        with closing(Progress(self.run.event_log, 0, self.total, max(1, self.total // 10), True)) as progress:
            while not self._at_last_step():
                self._step(progress)

    def _fit_head(self) -> None:
        run, options, began = self.run, self.run.options, time.monotonic()
        first_fit = FirstFit(run.model, self.train, run.world, options.random_seed, options.max_batch_tokens)
        chunks = first_fit.sample(run.hyperparameters.epoch * self.total / len(self.plan), options.fast_dev_run)
        planned = sum(map(len, chunks))
        log.info("Fitting the new head to the frozen encoder's vectors of %s documents.", f"{planned:,}")
        if (documents := first_fit.fit(chunks, self.clock.limit, run.kept_labels)) < planned:
            log.info("--max_seconds left time for %s of them.", f"{documents:,}")
        self.state.probe_seconds = run.world.mean(time.monotonic() - began)
        run.event_log.note("probe", 0, documents=documents, seconds=round(self.state.probe_seconds, 4))

    def _step(self, progress: Progress) -> None:
        world, state, began = self.run.world, self.state, time.monotonic()
        documents, readers = self.plan.documents(state.step), world.data
        options, spec = self.run.options, self.run.model.spec
        tokens = [spec.segmenter.tokens_read(*map(len, self.train.corpus.texts(index))) for index in documents]
        mine = documents[balance(tokens, readers.size)[readers.rank]].tolist()
        seed = (options.random_seed, state.step)
        seeds = [(*seed, index) for index in mine]
        collator = Collator(spec, self.train.documents(mine), seeds, True, self._max_tokens, options.train_all)
        # The exchange averages over ranks, so this factor leaves the mean over the step's documents.
        [loss] = readers.sum(
            [self.gradients.accumulate(collator, readers.size / len(documents), (*seed, readers.rank))]
        )
        self.optimizer.exchange_gradients()
        self.optimizer.rate = self.schedule.rate(self.clock.position(state))
        updated = self.precision.step(self.optimizer)
        self.optimizer.clear_gradients()
        self._check_finite(updated, loss)

        state.step += 1
        state.timed_steps += 1
        state.step_seconds += world.mean(time.monotonic() - began)
        state.out_of_time = self._time_is_up()
        state.precision = self.precision.state()
        values = {
            "epoch": self.plan.epoch(state.step - 1) + 1,
            "learning_rate": self.optimizer.rate,
            "grad_norm": self.optimizer.grad_norm,
            "optimizer_mb": self.optimizer.megabytes,
        }
        if state.precision:
            values["loss_scale"] = state.precision["loss_scale"]
        progress.expect(self.clock.last_step(state))
        progress.advance(state.step, loss, len(documents), sum(tokens), time.monotonic() - began, **values)
        if state.out_of_time:
            log.info("--max_seconds %g ends training at step %d of %d.", self.clock.limit, state.step, self.total)
            self.run.event_log.note("out_of_time", state.step, planned_steps=self.total)

    def _time_is_up(self) -> bool:
        return self.clock.last_step(self.state) <= self.state.step < self.total

    def _check_finite(self, updated: bool, loss: float) -> None:
        step = self.state.step + 1
        if updated and math.isfinite(loss):
            self._skipped = 0
            return
        self._skipped += 1
        if not self.precision.dtype or self._skipped > MAX_SKIPPED_STEPS:
            raise NotFinite(
                f"Step {step}: the loss or its gradient is not finite, so the run stops. Checkpoints are intact. "
                "Train again with a lower --learning_rate."
            )
        log.info("Step %d overflowed and was skipped.", step)
        self.run.event_log.note("overflow", step)

    def _finished(self) -> bool:
        return self._at_last_step() or self._out_of_patience()

    def _at_last_step(self) -> bool:
        return self.state.step >= self.total or self.state.out_of_time

    def _out_of_patience(self) -> bool:
        return self.state.evaluations_since_best >= (self.run.options.early_stopping_patience or math.inf)

    def _evaluation_is_due(self) -> bool:
        step, every = self.state.step, self.run.options.validation_steps
        at_epoch_end = every is None and self.plan.ends_epoch(step - 1)
        return at_epoch_end or self._at_last_step() or step % (every or VALIDATION_STEPS) == 0

    def _evaluate(self, dev: Dataset) -> None:
        run, state = self.run, self.state
        evaluation = run.evaluate(dev, tune=True)
        metrics = evaluation.metrics
        main, loss = run.model.spec.task.main_metric, metrics.get("loss", 0.0)
        score = [-loss if main == "loss" else metrics[main], -loss]  # loss breaks ties
        better = state.best_score is None or score > state.best_score
        log.info("step %d: dev %s%s", state.step, in_words(metrics), ", the best so far" if better else "")
        run.event_log.note("eval", state.step, split="dev", **metrics)
        improved = state.best_score is None or score[0] > state.best_score[0]
        state.evaluations_since_best = 0 if improved else state.evaluations_since_best + 1
        if better:
            run.save_model(run.store.best)
            self.best, state.best_step, state.best_score = evaluation, state.step, score
        if self._out_of_patience() and not self._at_last_step():
            log.info("Stopping early: no better dev score in %d evaluations.", state.evaluations_since_best)
            run.event_log.note("early_stop", state.step)

    def _save(self) -> None:
        run, model, optimizer_state = self.run, self.run.whole_model(), self.optimizer.state()
        keep = run.options.keep_checkpoints
        run.world.from_leader(lambda: run.store.save_checkpoint(model, optimizer_state, self.state, keep))
        run.event_log.note("checkpoint", self.state.step)
        self._saved_at = time.monotonic()
