"""`ernie auto` as a classifier."""

import logging
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from ernie.automl.budget import Budget
from ernie.automl.data import arrange
from ernie.automl.options import AutoOptions
from ernie.automl.search import scratch_search
from ernie.automl.training_file import with_column_types
from ernie.estimators.base import TextEstimator, examples_by_name, examples_of
from ernie.estimators.labels import encode_labels
from ernie.inference.blend_folder import open_blend
from ernie.options import LoadOptions
from ernie.runtime.logs import showing_progress
from ernie.tasks import Prediction
from ernie.tasks.classification import Classification
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.multi_label import MultiLabel
from ernie.weights.json_files import is_ours
from reader.storage import atomic_folder
from tokenization.errors import InputError

log = logging.getLogger(__name__)


class DocumentClassifier(ClassifierMixin, TextEstimator):
    """The parameters are `ernie auto`'s flags. Several labels a document are lists, or a matrix of 0s and 1s.

    With `text_column` or `feature_columns`, X is a DataFrame or a list of rows, and its columns are taken by name.
    """

    # For an estimator that was pickled before it had these parameters.
    text_column: Any = None
    feature_columns: Any = None
    column_types: Any = None
    date_order: Any = None
    out_of_scope_rate: Any = None
    _by_name = False

    def __init__(
        self,
        model: Any = None,
        time_limit: float = 600,
        target_precision: float | None = None,
        class_weights: str | None = None,
        device: str = "auto",
        random_seed: int = 0,
        verbose: bool = False,
        *,
        text_column: str | Sequence[str] | None = None,
        feature_columns: str | Sequence[str] | None = None,
        column_types: str | Mapping[str, str] | None = None,
        date_order: str | None = None,
        out_of_scope_rate: float | None = None,
    ) -> None:
        self.model, self.time_limit, self.target_precision = model, time_limit, target_precision
        self.class_weights, self.device, self.random_seed, self.verbose = class_weights, device, random_seed, verbose
        self.text_column, self.feature_columns, self.column_types = text_column, feature_columns, column_types
        self.date_order, self.out_of_scope_rate = date_order, out_of_scope_rate

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "DocumentClassifier":
        """Rows with one value in `groups` stay together in the folds. If it raises, the estimator is as it was."""
        given = {name: _as_flag(value) for name, value in self.get_params().items() if name != "verbose"}
        flags = AutoOptions.parse(given)
        budget, by_name = Budget(flags.time_limit), bool(flags.text_column or flags.feature_columns)
        examples = examples_by_name(X, flags.named_columns, required=True) if by_name else examples_of(X)
        labels = encode_labels(y)
        groups = [None] * len(examples) if groups is None else list(map(str, groups))
        weights = np.ones(len(examples)) if sample_weight is None else np.asarray(sample_weight, float)
        for name, values in (("labels", labels.rows), ("groups", groups), ("weights", weights)):
            if len(values) != len(examples):
                raise InputError(f"There are {len(examples)} texts and {len(values)} {name}. Give one for each.")
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise InputError("sample_weight: give numbers of at least 0, of which some are above 0.")
        rows = [examples[row]._replace(label=labels.rows[row], group=groups[row]) for row in np.flatnonzero(weights)]
        task_class = Classification if labels.form == "one" else MultiLabel
        with showing_progress() if self.verbose else nullcontext():
            rows = with_column_types(rows, flags.for_training)
            data = arrange(task_class, rows, flags.for_training, budget.limit, 0, weights[weights > 0])
            with scratch_search(data.problem, budget) as search:
                task, best = search.run().blend.task, search.folder.best
                files = {
                    path.relative_to(best).as_posix(): path.read_bytes() for path in best.rglob("*") if path.is_file()
                }
            for note in (notes := [*data.notes, *search.notes]):
                log.info("%s", note)
            assert isinstance(task, LabellingTask)
            task.announce_acceptance()
        self.candidates_, self.notes_, self._files, self._loaded = search.table(), notes, files, None
        self.classes_, self._names, self._form = labels.classes, labels.names, labels.form
        self._by_name = by_name
        self._note_columns(X)
        return self

    def answers(self, X: Any, explain: bool = False) -> list[Prediction]:
        """As `ernie predict` gives them, with `accepted` and `evidence`. Their labels are text."""
        check_is_fitted(self, "candidates_")
        if self._loaded is None:
            with tempfile.TemporaryDirectory(prefix="ernie-") as folder:
                self._write(Path(folder))
                self._loaded = open_blend(Path(folder), LoadOptions(device=self.device))
        examples = examples_by_name(X, self._loaded.columns) if self._by_name else self._examples(X)
        return list(self._loaded.stream(examples, explain=explain))

    def predict_proba(self, X: Any) -> np.ndarray:
        """[documents, classes], in the order of `classes_`."""
        rows = [[answer["probabilities"].get(name, 0.0) for name in self._names] for answer in self.answers(X)]
        return np.reshape(rows, (-1, len(self.classes_)))

    def predict(self, X: Any) -> Any:
        """Labels of the type and form that `fit` was given."""
        check_is_fitted(self, "candidates_")
        if self._form == "one":
            return self.classes_[self.predict_proba(X).argmax(1)]
        marks = [[name in answer["labels"] for name in self._names] for answer in self.answers(X)]
        marked = np.reshape(marks, (-1, len(self.classes_)))
        return [self.classes_[row].tolist() for row in marked] if self._form == "lists" else marked.astype(self._form)

    def decision_function(self, X: Any) -> np.ndarray:
        """Log odds, as scikit-learn's metrics take them: [documents] for two classes, else [documents, classes]."""
        chances = np.clip(self.predict_proba(X), 1e-15, 1 - 1e-15)
        odds = np.log(chances / (1 - chances))
        return odds[:, 1] if self._form == "one" and len(self.classes_) == 2 else odds

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. Where there are several labels, a document is right only if all of them are."""
        found = self.predict(X)
        if self._form != "lists":
            return float(accuracy_score(y, found, sample_weight=sample_weight))
        return float(
            np.average([set(own) == set(true) for own, true in zip(found, y, strict=True)], weights=sample_weight)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def save(self, folder: str | Path) -> None:
        """As a model folder, which every command and `ernie.load` take."""
        check_is_fitted(self, "candidates_")
        folder = Path(folder).resolve()
        if folder.exists() and not (folder.is_dir() and (is_ours(folder) or not any(folder.iterdir()))):
            raise InputError(f"{folder}: something other than a model is there. Choose a new or empty folder.")
        with atomic_folder(folder) as draft:
            self._write(draft)

    def _write(self, folder: Path) -> None:
        for name, content in self._files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)


def _as_flag(value: Any) -> Any:
    """A list of names or a mapping, as a command line gives it."""
    if isinstance(value, Mapping):
        return ",".join(f"{name}={own}" for name, own in value.items())
    return ",".join(map(str, value)) if np.ndim(value) == 1 else value
