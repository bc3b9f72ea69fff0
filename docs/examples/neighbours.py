"""A learner and its member in one file: a document gets the labels of the training texts that it is most like."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ernie.automl.learners.base import CrossValidatedLearner
from ernie.automl.problem import Problem
from ernie.inference.members import Batch, Member
from ernie.linear.tfidf import Vocabulary
from ernie.options import LoadOptions
from ernie.weights.tensor_files import Tensors
from reader.terms import Counts

NEIGHBOURS = 15
MAX_TEXTS = 5000  # the member stores them all


def word_counts(batch: Batch) -> Counts:
    return batch.feature("word counts", lambda: batch.words.count("words", batch.words.documents))


@dataclass(frozen=True)
class NeighboursMember(Member):
    kind = "neighbours"

    vocabulary: Vocabulary
    texts: sparse.csr_matrix  # [training texts, terms], TF-IDF at unit length
    targets: np.ndarray  # [training texts, K]

    def decision_function(self, batch: Batch) -> np.ndarray:
        similarities = (self.vocabulary.features(word_counts(batch)) @ self.texts.T).toarray()
        nearest = np.argsort(-similarities, axis=1, kind="stable")[:, :NEIGHBOURS]
        votes = np.take_along_axis(similarities, nearest, 1)[..., None] ** 2 + 1e-9  # [documents, neighbours, 1]
        return (votes * self.targets[nearest]).sum(1) / votes.sum(1)

    def save(self, folder: Path) -> tuple[dict[str, Any], Tensors]:
        tensors = {"terms": self.vocabulary.terms.view(np.int64), "scales": self.vocabulary.scales}
        tensors |= {"values": self.texts.data, "columns": self.texts.indices, "bounds": self.texts.indptr}
        return {}, tensors | {"targets": self.targets}

    @classmethod
    def load(cls, folder: Path, settings: dict[str, Any], tensors: Tensors, options: LoadOptions) -> "NeighboursMember":
        shape = len(tensors["targets"]), len(tensors["terms"])
        texts = sparse.csr_matrix((tensors["values"], tensors["columns"], tensors["bounds"]), shape)
        return cls(Vocabulary(tensors["terms"].view(np.uint64), tensors["scales"]), texts, tensors["targets"])


class NearestNeighbours(CrossValidatedLearner):
    name = "neighbours"
    title = "Nearest neighbours"

    def applies(self, problem: Problem) -> bool:
        return len(problem) <= MAX_TEXTS

    def estimate_seconds(self, problem: Problem) -> float:
        return 2e-9 * len(problem) * problem.words

    def fit(self, problem: Problem, rows: np.ndarray) -> NeighboursMember:
        counts = word_counts(problem.texts).rows(rows)
        vocabulary = Vocabulary.by_rarity(counts, labels=1)
        return NeighboursMember(vocabulary, vocabulary.features(counts), problem.targets[rows])
