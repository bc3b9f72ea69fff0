"""Runs the stages, cheapest first. After each, its findings and the best blend so far are on disk."""

import logging
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.candidates import RECORD, Candidate, Choice, Findings, choose
from ernie.automl.data import Data, rough_words
from ernie.automl.encoders import Encoder, fetch_encoder
from ernie.automl.frozen import learn_frozen
from ernie.automl.words import learn_passages, learn_words
from ernie.inference.blend_folder import link_or_copy, write_blend
from ernie.inference.loop import NotFinite
from ernie.linear.folds import covered
from ernie.linear.word_model import WordModel
from ernie.options import TrainOptions
from ernie.runtime import choose_device
from ernie.runtime.half import half_type
from ernie.runtime.logs import silenced
from ernie.training.progress import EventLog
from ernie.training.run_folder import RunFolder
from reader.storage import atomic_folder, recover
from tokenization.errors import InputError

log = logging.getLogger(__name__)

LEAST_ENCODER_SECONDS = 8  # to start Paddle and load one
USUAL_SPEED = 3000  # words a second, of a small encoder on two cores


@contextmanager
def scratch_search(data: Data, options: TrainOptions, budget: Budget) -> Iterator["Search"]:
    """One that leaves no folder behind."""
    with tempfile.TemporaryDirectory(prefix="ernie-") as folder:
        yield Search(data, options, budget, RunFolder(folder), EventLog(None))


class Search:
    def __init__(
        self, data: Data, options: TrainOptions, budget: Budget, folder: RunFolder, event_log: EventLog
    ) -> None:
        self.data, self.options, self.budget, self.folder, self.event_log = data, options, budget, folder, event_log
        self.candidates: dict[str, Candidate] = {}
        self.notes = list(data.notes)
        self.choice: Choice
        self._encoder: Encoder | None = None

    def run(self, fine_tune: bool = True) -> Choice:
        data, budget = self.data, self.budget
        self.folder.stages.mkdir(exist_ok=True)
        recover(self.folder.stages)
        words = self._stage("words", lambda _: learn_words(data, budget)).facts["words"]
        self._stage("passages", lambda _: learn_passages(data, budget, self.options.combine, words))
        frozen = self._stage("frozen", self._frozen)
        if frozen.candidates and fine_tune:
            self._stage("tuned", lambda folder: self._tuned(frozen, folder))
        self._encoder = None
        return self.choice

    def _stage(self, name: str, work: Callable[[Path], Findings]) -> Findings:
        path = self.folder.stages / name
        if resumed := (path / RECORD).is_file():
            log.info("The stage %s was finished by an earlier command.", name)
        else:
            began = self.budget.spent
            with self.folder.writing(path), atomic_folder(path) as draft:
                findings = work(draft)
                findings.seconds = self.budget.spent - began
                findings.write(draft)
            self.event_log.note("stage", 0, name=name, seconds=round(findings.seconds, 2))
        findings = Findings.read(path)
        self.budget.charge(findings.seconds * resumed)
        self.notes += findings.notes
        if findings.candidates:
            self.candidates |= findings.candidates
            self.choice = choose(self.data, self.candidates, self.options.target_precision)
            self._publish()
            score, count = self.data.held_out_score(self.choice.held_out)
            log.info(
                "%.0f s: after the stage %s, the blend's %s is %.4f on %s held-out documents.",
                self.budget.spent, name, self.data.task.main_metric, score, f"{count:,}",
            )  # fmt: skip
        return findings

    def _publish(self) -> None:
        members = {name: one.member for name, one in self.candidates.items()}
        with self.folder.writing(self.folder.best):
            with atomic_folder(self.folder.best) as draft:
                write_blend(draft, self.choice.task, self.options.named_columns, members, self.choice.stack)
            with atomic_folder(self.folder.last) as draft:
                shutil.copytree(self.folder.best, draft, copy_function=link_or_copy, dirs_exist_ok=True)

    def _frozen(self, folder: Path) -> Findings:
        options, budget = self.options, self.budget
        if budget.left < LEAST_ENCODER_SECONDS:
            seconds = budget.spent + 3 * LEAST_ENCODER_SECONDS + sum(map(rough_words, self.data.examples)) / USUAL_SPEED
            note = f"There was no time for an encoder, which often adds some points: try --time_limit {seconds:.0f}."
            return Findings(notes=[note])
        try:
            device = choose_device(options.device, options.use_cuda)
            name = options.model or fetch_encoder(self.data.examples, device, budget)
        except InputError as error:
            if options.model or options.device == "gpu":
                raise
            return Findings(notes=[f"No encoder was used, though one often adds some points. {error}"])
        return learn_frozen(self._load(name), budget, options, folder)

    def _tuned(self, frozen: Findings, folder: Path) -> Findings:
        options = self.options
        with silenced("ernie.runtime"):  # the frozen stage has said it
            half = half_type(options.use_amp, options.amp_dtype, choose_device(options.device, options.use_cuda))
        from ernie.automl.tuned import Tuner  # it imports Paddle

        def earns_place(candidate: Candidate) -> bool:
            return (
                "tuned"
                in choose(self.data, self.candidates | {"tuned": candidate}, options.target_precision).stack.weights
            )

        tuner = Tuner(self._load(self.options.model or frozen.facts["encoder"]), frozen, self.budget, options, half)
        try:
            return tuner.learn(folder, self.event_log, earns_place)
        except NotFinite:
            return Findings(notes=["Fine-tuning diverged, and is left out."])

    def _load(self, name: str) -> Encoder:
        if self._encoder is None:
            self._encoder = Encoder.load(name, self.data, self.options)
        return self._encoder

    def held_out_everywhere(self) -> np.ndarray:
        """[known, K]. Where the encoder had no time for a document, the blend of the word models alone."""
        words = {name: one for name, one in self.candidates.items() if isinstance(one.member, WordModel)}
        scores = self.choice.held_out
        return np.where(covered(scores)[:, None], scores, choose(self.data, words).held_out)

    def table(self) -> list[dict[str, Any]]:
        """A row for each candidate, and one for the blend."""
        rows = {name: (one.title, one.held_out, one.seconds) for name, one in self.candidates.items()}
        rows["blend"] = "The blend", self.choice.held_out, self.budget.spent
        return [
            {"name": name, "title": title, "seconds": round(seconds, 1), "share": self.choice.shares.get(name, 0.0)}
            | dict(zip(("score", "documents"), self.data.held_out_score(scores), strict=True))
            for name, (title, scores, seconds) in rows.items()
        ]
