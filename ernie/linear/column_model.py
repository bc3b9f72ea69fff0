"""A linear model on the blocks of the further columns, alone or together with the text's TF-IDF."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from ernie.linear.column_features import Block, NumberBlock, Values, block_of_tensors, fit_block
from ernie.linear.folds import Fit, Supervision
from ernie.linear.ridge import tuned_ridge
from ernie.linear.stacking import calibrated_loss
from ernie.linear.tfidf import Vocabulary
from ernie.linear.word_model import Part, WordModel
from ernie.tasks.whole_text import WholeTextTask
from ernie.weights.tensor_files import Tensors
from reader.column_types import Column
from reader.terms import Words

SOLVER_COPIES = 8  # the solver holds the weights several times, so the blocks are that much smaller than a view
ITERATIONS = 60
MAX_TREE_INPUTS, MIN_INPUT_ROWS = 256, 8
VIEWS = ("words", "bigrams")
VIEW_SHARE, COLUMN_SHARE = 0.5, 0.05  # the say of a view, and of a column, in how alike two rows are


@dataclass(frozen=True)
class Encoding:
    """How some columns' values become one matrix."""

    blocks: list[Block]

    @classmethod
    def fit(cls, columns: Sequence[Column], values: Sequence[Values], width: int) -> "Encoding":
        """`width` is K, the number of scores."""
        share = width * SOLVER_COPIES * len(columns)
        return cls([fit_block(column, own, share) for column, own in zip(columns, values, strict=True)])

    def features(self, values: Sequence[Values]) -> sparse.csr_matrix:
        """[rows, features]. Each block is about of unit length."""
        return sparse.hstack([block.features(own) for block, own in zip(self.blocks, values, strict=True)], "csr")

    def tree_inputs(self, features: sparse.csr_matrix) -> np.ndarray:
        """[features], the input of a tree that each is added to, or -1. A number's ramps add up to its rank.

        Only the commonest inputs are kept. The many rare terms of texts and categories are left to linear models.
        """
        starts = []
        for block in self.blocks:
            starts.append(np.ones(block.features([None]).shape[1], np.int64))
            if isinstance(block, NumberBlock):
                starts[-1][1 : len(block.knots) - 1] = 0
        inputs = np.cumsum(np.concatenate(starts)) - 1
        rows = np.bincount(inputs, features.getnnz(0))
        kept = np.argsort(-rows, kind="stable")[: min(MAX_TREE_INPUTS, np.count_nonzero(rows >= MIN_INPUT_ROWS))]
        numbers = np.full(len(rows), -1, np.int64)
        numbers[kept] = np.arange(len(kept))
        return numbers[inputs]

    def tensors(self) -> Tensors:
        return {f"{at}.{name}": one for at, block in enumerate(self.blocks) for name, one in block.tensors().items()}

    @classmethod
    def of_tensors(cls, columns: Sequence[Column], tensors: Tensors) -> "Encoding":
        return cls([block_of_tensors(column, tensors, f"{at}.") for at, column in enumerate(columns)])


def tree_matrix(features: sparse.csr_matrix, inputs: np.ndarray) -> np.ndarray:
    """[rows, inputs] float32, by `Encoding.tree_inputs`."""
    used = np.flatnonzero(inputs >= 0)
    sums = sparse.csr_matrix((np.ones(len(used), np.float32), (used, inputs[used])), (len(inputs), inputs.max() + 1))
    return (features @ sums).toarray()


def fit_linear(task: WholeTextTask, features: sparse.csr_matrix, supervision: Supervision, strength: float) -> Fit:
    """By the task's own loss, so for labels it is logistic regression. Unlike ridge, it can rule a label out."""
    targets, counts = supervision.targets, supervision.weights
    mean = (counts @ targets + targets.mean()) / (counts.sum() + 1)  # a fold may lack a label
    prior, shape = task.scores_for(mean), (features.shape[1] + 1, targets.shape[1])
    features = sparse.hstack([features, np.ones((len(targets), 1))], "csr", np.float64)
    # In these units the loss curves about alike along every weight, so the solver needs few steps.
    scales = (features.power(2).T @ counts / targets.shape[1] + strength)[:, None] ** -0.5

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights = scales * point.reshape(shape)
        scores = prior + features @ weights
        slopes = features.T @ (counts[:, None] * (task.expected(scores) - targets)) + strength * weights
        return counts @ task.losses(scores, targets) + strength / 2 * np.sum(weights**2), (scales * slopes).ravel()

    limits = {"maxiter": ITERATIONS, "maxcor": 5, "ftol": 1e-5}
    found = minimize(objective, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", options=limits)
    weights = (scales * found.x.reshape(shape)).astype(np.float32)
    return Fit(weights[:-1], (prior + weights[-1]).astype(np.float32))


def fit_with_words(
    task: WholeTextTask, words: Words, features: sparse.csr_matrix, supervision: Supervision
) -> tuple[WordModel, Fit, np.ndarray]:
    """Ridge regression on TF-IDF and `features` together: the text's part, theirs, and out-of-fold scores."""
    counts = {view: words.count(view, words.documents) for view in VIEWS}
    vocabularies = {view: Vocabulary.by_rarity(own, supervision.targets.shape[1]) for view, own in counts.items()}
    blocks = [vocabularies[view].features(counts[view]) * VIEW_SHARE**0.5 for view in VIEWS]
    _, fit, out_of_fold = tuned_ridge(
        sparse.hstack([*blocks, features * COLUMN_SHARE**0.5], "csr"),
        supervision,
        lambda scores, own: calibrated_loss(task, scores, own.targets, own.weights),
    )
    *pieces, rest = np.split(fit.weights, np.cumsum([block.shape[1] for block in blocks]))
    parts = {view: Part(vocabularies[view], own * VIEW_SHARE**0.5) for view, own in zip(VIEWS, pieces, strict=True)}
    return WordModel(parts, fit.bias), Fit(rest * COLUMN_SHARE**0.5, np.zeros_like(fit.bias)), out_of_fold
