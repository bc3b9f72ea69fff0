"""A stage is one learner's turn. Its result is kept on disk, so an interrupted run loses only the stage in hand."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ernie.automl.budget import Speed
from ernie.inference.members import Member, load_members, save_members, tensors_under
from ernie.options import LoadOptions
from ernie.weights import read_tensors, write_tensors

BASELINE = "tfidf"  # this candidate is only compared with, since the word models hold all that it has
OPTIONAL_ARRAYS = ("on_pool", "vectors")
RECORD, ARRAYS = "stage.json", "arrays.safetensors"


@dataclass(frozen=True)
class Candidate:
    """A member that the blend may take."""

    title: str
    out_of_fold: np.ndarray  # [texts, K], from fits that did not see the text; NaN where none scored it
    member: Member
    seconds: float  # that it took to learn
    speed: Speed = Speed()  # noqa: RUF009 (it is immutable)
    on_pool: np.ndarray | None = None  # [pool, K], as `out_of_fold`, if it learnt from the names and the pool
    vectors: np.ndarray | None = None  # [texts + pool, H], as its member gives them; NaN where it read none

    @property
    def expensive(self) -> bool:
        """Such a member must add more to stay in the blend."""
        return self.speed.opening_seconds > 0


@dataclass
class StageResult:
    """The candidates that one learner produced."""

    candidates: dict[str, Candidate] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # for the user, on what it left undone
    facts: dict[str, Any] = field(default_factory=dict)  # JSON values for later learners
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # for later learners too
    seconds: float = 0.0

    def write(self, folder: Path) -> None:
        members, arrays = save_members(folder, {name: one.member for name, one in self.candidates.items()})
        arrays |= {f"arrays/{name}": one for name, one in self.arrays.items()}
        arrays |= {f"{name}.held_out": one.out_of_fold for name, one in self.candidates.items()}
        for name, one in self.candidates.items():
            arrays |= {f"{name}.{key}": own for key in OPTIONAL_ARRAYS if (own := getattr(one, key)) is not None}
        write_tensors(folder / ARRAYS, arrays)
        candidates = {
            name: {"title": one.title, "seconds": one.seconds, "speed": one.speed, "member": members[name]}
            for name, one in self.candidates.items()
        }
        record = {"candidates": candidates, "notes": self.notes, "facts": self.facts, "seconds": self.seconds}
        (folder / RECORD).write_text(json.dumps(record))

    @classmethod
    def read(cls, folder: Path, options: LoadOptions) -> "StageResult":
        record, arrays = json.loads((folder / RECORD).read_text()), read_tensors(folder / ARRAYS)
        described = {name: _in_todays_form(one, record["facts"]) for name, one in record["candidates"].items()}
        members = load_members(folder, {name: one["member"] for name, one in described.items()}, arrays, options)
        candidates = {
            name: Candidate(
                one["title"],
                arrays[f"{name}.held_out"],
                members[name],
                one["seconds"],
                Speed(*one["speed"]),
                *(arrays.get(f"{name}.{key}") for key in OPTIONAL_ARRAYS),
            )
            for name, one in described.items()
        }
        return cls(candidates, record["notes"], record["facts"], tensors_under("arrays", arrays), record["seconds"])


def _in_todays_form(candidate: dict[str, Any] | list[Any], facts: dict[str, Any]) -> dict[str, Any]:
    """Format 2 stored a list, whose last item is how an encoder combines its segments."""
    if isinstance(candidate, dict):
        return candidate
    title, seconds, combine = candidate
    member = {"kind": "encoder", "combine": combine} if combine else {"kind": "words"}
    speed = Speed(facts.get("speed", 2000), None, 1.0) if combine else Speed()
    return {"title": title, "seconds": seconds, "speed": speed, "member": member}
