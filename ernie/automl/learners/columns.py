"""Models on the further columns of --feature_columns: linear ones, and trees for how columns act together."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import sparse

from ernie.automl.budget import Budget
from ernie.automl.learners.base import CrossValidatedLearner, Learner
from ernie.automl.problem import Problem
from ernie.automl.stages import BASELINE, Candidate, StageResult
from ernie.automl.training_file import column_types_of
from ernie.inference.members.columns import ColumnTreesMember, LinearColumnsMember, column_values
from ernie.linear.column_model import Encoding, fit_linear, fit_with_words, tree_matrix
from ernie.linear.column_screening import gives_label_away, screened_rows
from ernie.linear.forest import Forest
from ernie.linear.stacking import calibrated_loss
from ernie.splits import FOLDS
from ernie.tasks.classification import Classification
from reader.column_types import Column
from reader.feature_cells import leak_warning

TIME_SHARE = 0.25  # of the time left; no further part is begun that would end after it
STRENGTHS = (1.0, 0.3, 0.1), (3.0, 10.0, 30.0)  # each run is followed for as long as the loss falls
TREES, MIN_LEAF, MAX_LEAVES, FEATURE_SHARE = 60, 4, 256, 0.3
MAX_LEAF_VALUES = 1 << 14  # leaves x labels, of one tree
MAX_TREE_ROWS = 10_000  # that one tree draws


class LinearColumns(Learner[Problem]):
    """One model on the columns alone, and one on the columns and the words, which counts once what both say."""

    name = "columns"

    def applies(self, problem: Problem) -> bool:
        return _has_columns(problem)

    def estimate_seconds(self, problem: Problem) -> float:
        scores = len(problem) * (problem.targets.shape[1] + 10)
        return _fits(problem) * (0.02 + 2e-7 * scores * (len(_columns(problem)) + 5))

    def note_if_skipped(self, problem: Problem, budget: Budget) -> str:
        return "There was no time to learn from --feature_columns, so the model ignores them. Raise --time_limit."

    def learn(self, problem: Problem, budget: Budget) -> StageResult:
        began, deadline = budget.spent, budget.spent + TIME_SHARE * budget.left
        columns, (encoding, features) = _columns(problem), _encoded(problem)
        strength, out_of_fold = _tuned_strength(problem, features, budget, deadline)
        fit = fit_linear(problem.task, features, problem.supervision, strength)
        member = LinearColumnsMember(columns, encoding, fit)
        candidates = {self.name: Candidate("Further columns", out_of_fold, member, budget.spent - began)}
        notes, began = _leaks(problem), budget.spent

        baseline = problem.candidates.get(BASELINE)  # it has made two such fits
        if began + (baseline.seconds if baseline else 0) < deadline:
            words, fit, out_of_fold = fit_with_words(problem.task, problem.texts.words, features, problem.supervision)
            member = LinearColumnsMember(columns, encoding, fit, words)
            candidates["words_and_columns"] = Candidate("Words and columns", out_of_fold, member, budget.spent - began)
        return StageResult(candidates, notes)


class ColumnTrees(CrossValidatedLearner):
    """A random forest. One tree scores every label, so it costs far less than boosting where there are many."""

    name = "column_trees"
    title = "Trees on the columns"

    def applies(self, problem: Problem) -> bool:
        return _has_columns(problem) and bool(_tree_inputs(problem).max() >= 0)

    def estimate_seconds(self, problem: Problem) -> float:
        rows, inputs = min(len(problem), MAX_TREE_ROWS), int(_tree_inputs(problem).max() + 1)
        return 1 + _fits(problem) * TREES * (1e-3 + 2e-9 * (inputs + 20) * rows * (problem.targets.shape[1] + 10))

    def time_share(self, problem: Problem) -> float:
        return TIME_SHARE

    def fit(self, problem: Problem, rows: np.ndarray) -> ColumnTreesMember:
        from sklearn.ensemble import RandomForestRegressor  # slow to import

        (encoding, features), inputs = _encoded(problem), _tree_inputs(problem)
        own, width = problem.supervision[rows], problem.targets.shape[1]
        forest = RandomForestRegressor(
            TREES,
            min_samples_leaf=MIN_LEAF,
            max_leaf_nodes=min(MAX_LEAVES, MAX_LEAF_VALUES // width),
            max_features=FEATURE_SHARE,
            max_samples=min(len(rows), MAX_TREE_ROWS),
            random_state=0,
        ).fit(tree_matrix(features[rows], inputs), own.targets if width > 1 else own.targets[:, 0], own.weights)
        task = problem.task
        link = "log" if isinstance(task, Classification) else "logit" if task.label_names else "identity"
        return ColumnTreesMember(_columns(problem), encoding, inputs, Forest.of_fitted(forest), link)


def _has_columns(problem: Problem) -> bool:
    return problem.labels_suffice and bool(_columns(problem))


def _columns(problem: Problem) -> Sequence[Column]:
    return column_types_of(problem.examples)


def _fits(problem: Problem) -> float:
    """About how many cross-validation makes: a large file needs few folds."""
    return 1 + min(FOLDS, 1 + FOLDS * problem.supervision.enough_scored / len(problem))


def _encoded(problem: Problem) -> tuple[Encoding, sparse.csr_matrix]:
    """The folds share it, since it depends on no label."""

    def encode() -> tuple[Encoding, sparse.csr_matrix]:
        values = column_values(problem.texts, _columns(problem))
        encoding = Encoding.fit(_columns(problem), values, problem.targets.shape[1])
        return encoding, encoding.features(values)

    return problem.texts.feature("encoded columns", encode)


def _tree_inputs(problem: Problem) -> np.ndarray:
    encoding, features = _encoded(problem)
    return encoding.tree_inputs(features)


def _tuned_strength(
    problem: Problem, features: sparse.csr_matrix, budget: Budget, deadline: float
) -> tuple[float, np.ndarray]:
    """The penalty with the least out-of-fold loss, and its scores."""
    supervision, trials, seconds = problem.supervision, list[tuple[float, float, np.ndarray]](), 0.0

    def score(strength: float, train: np.ndarray, scored: np.ndarray) -> np.ndarray:
        fit = fit_linear(problem.task, features[train], supervision[train], strength)
        return features[scored] @ fit.weights + fit.bias

    for run in STRENGTHS:
        for strength in run:
            if trials and budget.spent + 2 * seconds > deadline:
                break
            began, scores = budget.spent, supervision.out_of_fold(partial(score, strength))
            loss = calibrated_loss(problem.task, scores, problem.targets, supervision.weights)
            seconds = budget.spent - began
            if trials and loss >= trials[-1][0]:
                break
            trials.append((loss, strength, scores))
        if len(trials) > 1:
            break
    return trials[-1][1:]


def _leaks(problem: Problem) -> list[str]:
    rows, columns = screened_rows(problem.supervision), _columns(problem)
    return [
        leak_warning(column.name)
        for column, values in zip(columns, column_values(problem.texts, columns), strict=True)
        if gives_label_away(column, [values[row] for row in rows], problem.supervision[rows])
    ]
