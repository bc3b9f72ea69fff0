"""What a stage finds, how it is kept on disk, and the blend of all that has been found."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ernie.automl.data import Data
from ernie.inference.blend_folder import StoredEncoder, tensors_under
from ernie.linear.baseline import thresholded
from ernie.linear.folds import covered
from ernie.linear.stacking import Stack, stack
from ernie.linear.word_model import WordModel
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.whole_text import WholeTextTask
from ernie.weights import read_tensors, write_tensors

BASELINE = "tfidf"  # it is only compared with: the word models hold all that it has
RECORD, ARRAYS = "stage.json", "arrays.safetensors"


@dataclass(frozen=True)
class Candidate:
    title: str
    held_out: np.ndarray  # [known, K], from fits that did not see the document; NaN where none scored it
    unseen: np.ndarray  # [held back, K], from a fit on known documents
    member: WordModel | StoredEncoder  # for the blend. Where there was time, it has learnt from those held back too
    seconds: float


@dataclass
class Findings:
    """Of one stage."""

    candidates: dict[str, Candidate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # what it left undone, for the user
    facts: dict[str, Any] = field(default_factory=dict)  # for later stages
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # the same
    seconds: float = 0.0

    def write(self, folder: Path) -> None:
        """An encoder's model folder is there already, under its candidate's name."""
        arrays, described = {f"arrays/{name}": one for name, one in self.arrays.items()}, {}
        for name, one in self.candidates.items():
            arrays |= {f"{name}.held_out": one.held_out, f"{name}.unseen": one.unseen}
            if isinstance(one.member, WordModel):
                arrays |= {f"{name}/{key}": tensor for key, tensor in one.member.tensors().items()}
            described[name] = [one.title, one.seconds, getattr(one.member, "combine", None)]
        write_tensors(folder / ARRAYS, arrays)
        record = {"candidates": described, "notes": self.notes, "facts": self.facts, "seconds": self.seconds}
        (folder / RECORD).write_text(json.dumps(record))

    @classmethod
    def read(cls, folder: Path) -> "Findings":
        record, arrays, candidates = json.loads((folder / RECORD).read_text()), read_tensors(folder / ARRAYS), {}
        for name, (title, seconds, combine) in record["candidates"].items():
            member = (
                StoredEncoder(folder / name, combine) if combine else WordModel.of_tensors(tensors_under(name, arrays))
            )
            candidates[name] = Candidate(title, arrays[f"{name}.held_out"], arrays[f"{name}.unseen"], member, seconds)
        return cls(candidates, record["notes"], record["facts"], tensors_under("arrays", arrays), record["seconds"])


@dataclass(frozen=True)
class Choice:
    """The blend of some candidates."""

    task: WholeTextTask  # with its thresholds
    stack: Stack
    held_out: np.ndarray  # [known, K]
    unseen: np.ndarray  # [held back, K]
    shares: dict[str, float]


def choose(data: Data, candidates: Mapping[str, Candidate], precision: float | None = None) -> Choice:
    """A member that scored few documents leaves few to support a `precision`. It stays only if no coverage is lost."""
    choice = _blend(data, candidates, precision)
    sparsest = min(choice.stack.weights, key=lambda name: covered(candidates[name].held_out).sum())
    if not getattr(choice.task, "acceptance", None) or not isinstance(candidates[sparsest].member, StoredEncoder):
        return choice
    without = choose(data, {name: one for name, one in candidates.items() if name != sparsest}, precision)
    own, other = (getattr(one.task, "acceptance", {})["coverage"] for one in (choice, without))
    has_more = covered(without.held_out).sum() > covered(choice.held_out).sum()
    return without if has_more and (other > own or not own) else choice


def _blend(data: Data, candidates: Mapping[str, Candidate], precision: float | None) -> Choice:
    held_out = {name: one.held_out for name, one in candidates.items() if name != BASELINE}
    dear = [name for name, one in candidates.items() if isinstance(one.member, StoredEncoder)]
    targets = data.targets[data.rows]
    stacked = stack(data.task, targets, held_out, dear)
    if weights := getattr(data.task, "class_weights", None):  # what a weighted loss would have learnt
        stacked = Stack(stacked.weights, stacked.bias + np.log(np.maximum(weights, 1e-6)))
    scores, unseen = stacked.scores(held_out), stacked.scores({name: one.unseen for name, one in candidates.items()})
    task = thresholded(data.task, scores, targets)
    if precision and isinstance(task, LabellingTask):
        rows = np.flatnonzero(covered(scores))
        task = task.accepting(precision, [data.examples[row] for row in rows], list(map(task.prediction, scores[rows])))
    return Choice(task, stacked, scores, unseen, stacked.shares(held_out))
