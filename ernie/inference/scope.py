"""Tells the documents that are unlike what a blend learnt from.

Several measures add up to a document's familiarity. It is out of scope if nearly all familiar documents had more.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from ernie.inference.members import Batch, Member, tensors_under
from ernie.linear.familiarity import ClassVectors, known_share, word_counts
from ernie.linear.stacking import Scores, Stack
from ernie.tasks import Prediction
from ernie.weights.tensor_files import Tensors

MEASURES = ("known words", "best score", "lead over the other label", "cosine", "distance")
_SETTINGS = ("rate", "documents", "label_shares", "other_label", "min_known_share", "vector_member")


def measures_of(known: np.ndarray, scores: np.ndarray, other: int | None, nearness: np.ndarray | None) -> np.ndarray:
    """[N, MEASURES]; more is more familiar. `other` is the column of `scores` [N, K] that means no class."""
    best = (scores if other is None else np.delete(scores, other, 1)).max(1)
    lead = 0 * best if other is None else best - scores[:, other]
    nearness = np.zeros((len(known), 2)) if nearness is None else nearness
    return np.column_stack([known, best - scores.mean(1), lead, nearness])


@dataclass(frozen=True)
class Scope:
    rate: float  # of familiar documents may be marked
    documents: int  # the independent familiar documents that it was fitted on
    label_shares: dict[str, float]  # the share of familiar documents that the model gave each label
    other_label: int | None  # the label of documents that belong to no class; an answer with it is out of scope
    min_known_share: float  # so is a text with fewer known words, whatever else speaks for it
    vector_member: str | None  # the member whose encoder gives the vectors
    stack: Stack  # of those members that scored enough familiar documents
    known_words: np.ndarray  # [words] uint64 hashes, sorted
    classes: ClassVectors | None
    weights: np.ndarray  # [MEASURES]
    reference: np.ndarray  # [documents], the familiar documents' familiarity, sorted

    @property
    def expected(self) -> float:
        """The share of the familiar documents that are marked."""
        return 1 - float(np.mean([one["in_scope"] for one in self.marks_of(self.reference)]))

    def marks(self, batch: Batch, members: dict[str, Member], scores: Scores) -> list[Prediction]:
        """For each document, the keys that its answer gains. `scores` are the members'."""
        counts, nearness = word_counts(batch.words), None
        places = np.searchsorted(self.known_words, counts.terms)
        known = known_share(counts, np.append(self.known_words, np.uint64(0))[places] == counts.terms)
        if self.classes and self.vector_member:
            nearness = self.classes.nearness(members[self.vector_member].vectors(batch))
        return self.marks_of(
            self.familiarity(measures_of(known, self.stack.scores(scores), self.other_label, nearness))
        )

    def familiarity(self, measures: np.ndarray) -> np.ndarray:
        is_stranger = (measures[:, 0] < self.min_known_share) | (measures[:, 2] < 0)
        return np.where(is_stranger, -np.inf, measures @ self.weights)

    def marks_of(self, familiarity: np.ndarray) -> list[Prediction]:
        """A familiar document is as likely to take any rank among the reference's, which bounds the share marked."""
        stranger, as_strange = (np.searchsorted(self.reference, familiarity, side) for side in ("left", "right"))
        in_scope = ((as_strange + 1) / (len(self.reference) + 1) > self.rate) & np.isfinite(familiarity)
        scores = stranger / len(self.reference)
        return [
            {"in_scope": own, "scope_score": score}
            for own, score in zip(in_scope.tolist(), scores.tolist(), strict=True)
        ]

    def save(self) -> tuple[dict[str, Any], Tensors]:
        """Its settings as JSON values, and its arrays."""
        arrays = {"bias": self.stack.bias, "known_words": self.known_words.view(np.int64), "weights": self.weights}
        arrays |= {"reference": self.reference} | (self.classes._asdict() if self.classes else {})
        settings = {name: getattr(self, name) for name in _SETTINGS} | {"members": self.stack.weights}
        return settings, {f"scope/{name}": np.ascontiguousarray(one) for name, one in arrays.items()}

    @classmethod
    def load(cls, settings: dict[str, Any], tensors: Tensors, labels: int, members: Collection[str]) -> "Scope":
        """The inverse of `save`."""
        arrays, named = tensors_under("scope", tensors), {*settings["members"], settings["vector_member"]} - {None}
        if not (
            named <= set(members) and 0 < settings["rate"] < 1 and settings["other_label"] in (None, *range(labels))
        ):
            raise ValueError("its scope does not fit the blend")
        return cls(
            **{name: settings[name] for name in _SETTINGS},
            stack=Stack({name: float(own) for name, own in settings["members"].items()}, arrays["bias"]),
            known_words=arrays["known_words"].view(np.uint64),
            classes=ClassVectors(*map(arrays.__getitem__, ClassVectors._fields)) if "centre" in arrays else None,
            weights=arrays["weights"],
            reference=arrays["reference"],
        )
