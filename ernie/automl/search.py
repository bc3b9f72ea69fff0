"""Gives each learner its turn. After each, its result and the best blend so far are on disk."""

import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ernie.automl.blending import Choice
from ernie.automl.budget import Budget, Speed
from ernie.automl.learners import LEARNERS, Learner
from ernie.automl.problem import BaseProblem
from ernie.automl.speeds import Timekeeper
from ernie.automl.stages import RECORD, StageResult
from ernie.inference.blend_folder import save_blend
from ernie.linear.folds import covered
from ernie.options import LoadOptions
from ernie.tasks.intervals import Score
from ernie.training.run_folder import RunFolder
from reader.storage import atomic_folder, link_or_copy, recover

log = logging.getLogger(__name__)

ASKED_MARGIN = 0.2  # the documents that are scored at the end may be harder than the training ones


@contextmanager
def scratch_search(problem: BaseProblem, budget: Budget) -> Iterator["Search"]:
    """A search that leaves no folder behind."""
    with tempfile.TemporaryDirectory(prefix="ernie-") as folder:
        yield Search(problem, budget, RunFolder(folder))


class Search:
    def __init__(self, problem: BaseProblem, budget: Budget, folder: RunFolder) -> None:
        self.problem, self.budget, self.folder = problem, budget, folder
        self.choice: Choice
        self._scores: dict[str, Score | None] = {}  # of each candidate alone
        self._timekeeper = Timekeeper(problem, problem.min_speed)

    @property
    def notes(self) -> list[str]:
        """For the user, on what the learners left undone."""
        return [*(note for result in self.problem.results.values() for note in result.notes), *self._timekeeper.notes]

    @property
    def speeds(self) -> list[Speed]:
        """Of the blend's members. One that is asked about few documents is that much faster, within a margin."""
        speeds = []
        for name in self.choice.blend.members:
            own, share = self.problem.candidates[name].speed, min(self.choice.asked.get(name, 1) + ASKED_MARGIN, 1)
            speeds.append(own._replace(words_per_second=own.words_per_second / share))
        return speeds

    @property
    def load_options(self) -> LoadOptions:
        """For opening the members as `ernie predict` does by default, on the search's device."""
        options = self.problem.options
        return LoadOptions(device=options.device, use_cuda=options.use_cuda, max_batch_tokens=options.max_batch_tokens)

    def run(self, learners: Sequence[Learner] | None = None) -> Choice:
        self.folder.stages.mkdir(exist_ok=True)
        recover(self.folder.stages)
        for learner in LEARNERS if learners is None else learners:
            if not isinstance(self.problem, learner.problem_type):
                continue
            result = self.problem.results[learner.name] = self._stage(learner)
            if result.candidates:
                self._scores |= {name: self.problem.score_alone(one) for name, one in result.candidates.items()}
                self._publish(learner.name)
        return self.choice

    def _stage(self, learner: Learner) -> StageResult:
        path, budget = self.folder.stages / learner.name, self.budget
        if resumed := (path / RECORD).is_file():
            log.info("The stage %s was finished by an earlier command.", learner.name)
        else:
            began, result = budget.spent, self._turn_of(learner)
            result.seconds = budget.spent - began
            with self.folder.writing(path), atomic_folder(path) as draft:
                result.write(draft)
            self.problem.event_log.note("stage", 0, name=learner.name, seconds=round(result.seconds, 2))
        result = StageResult.read(path, self.load_options)  # so a run goes on alike, whether or not it was interrupted
        budget.charge(result.seconds * resumed)
        return result

    def _turn_of(self, learner: Learner) -> StageResult:
        problem, budget = self.problem, self.budget
        if not learner.applies(problem):
            return StageResult()
        if learner.estimate_seconds(problem) > max(learner.time_share(problem) * budget.left, 0):
            return StageResult(notes=list(filter(None, [learner.note_if_skipped(problem, budget)])))
        return learner.learn(problem, budget)

    def _publish(self, stage: str) -> None:
        problem, folder = self.problem, self.folder
        self.choice = self._timekeeper.choose()
        blend = self.choice.blend
        self.budget.reserved = sum(self.budget.scoring_seconds(speed) for speed in self.speeds)
        with folder.writing(folder.best):
            with atomic_folder(folder.best) as draft:
                save_blend(draft, blend)
            with atomic_folder(folder.last) as draft:
                shutil.copytree(folder.best, draft, copy_function=link_or_copy, dirs_exist_ok=True)
        score = self._scores["blend"] = problem.score(blend.task, self.choice.out_of_fold)
        found = f"the blend's out-of-fold {blend.task.main_metric} is {score}" if score else "the blend is stored"
        log.info("%.0f s: after the stage %s, %s.", self.budget.spent, stage, found)

    def out_of_fold_everywhere(self) -> np.ndarray:
        """[texts, K]. Where a member had no time for a text, the scores are those of the members that scored all."""
        scores = self.choice.out_of_fold
        if covered(scores).all():
            return scores
        complete = {name: one for name, one in self.problem.candidates.items() if covered(one.out_of_fold).all()}
        return np.where(covered(scores)[:, None], scores, self.problem.choose(complete).out_of_fold)

    def table(self) -> list[dict[str, Any]]:
        """A row for each candidate, and one for the blend. A score is None where the folds cannot give one."""
        rows = {name: (one.title, one.seconds) for name, one in self.problem.candidates.items()}
        table = []
        for name, (title, seconds) in (rows | {"blend": ("The blend", self.budget.spent)}).items():
            value, low, high, documents, _ = self._scores[name] or (None, None, None, 0, 0)
            row = {
                "name": name,
                "title": title,
                "seconds": round(seconds, 1),
                "share": self.choice.shares.get(name, 0.0),
            }
            row |= {"score": value, "documents": documents, "low": low, "high": high}
            timekeeper = self._timekeeper
            each = timekeeper.seconds if name == "blend" else timekeeper.alone(self.problem.candidates[name])
            asked = self.choice.asked.get(name, float(name == "blend" or name in self.choice.blend.members))
            table.append(row | {"documents_per_second": float(f"{1 / max(each, 1e-9):.3g}"), "asked": asked})
        return table
