"""`ernie auto` as a classifier."""

import logging
import tempfile
from collections.abc import Collection
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted

from ernie.automl.budget import Budget
from ernie.automl.data import arrange
from ernie.automl.options import AutoOptions
from ernie.automl.search import scratch_search
from ernie.estimators.base import TextEstimator, examples_of
from ernie.inference.blend_folder import open_blend
from ernie.options import LoadOptions
from ernie.runtime.logs import showing_progress
from ernie.tasks import Prediction
from ernie.tasks.classification import Classification
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.multi_label import MultiLabel
from ernie.weights.json_files import is_ours
from reader.storage import atomic_folder
from reader.tables.cells import label_text
from tokenization.errors import InputError

log = logging.getLogger(__name__)


class DocumentClassifier(ClassifierMixin, TextEstimator):
    """The parameters are `ernie auto`'s flags. Several labels a document are lists, or a matrix of 0s and 1s."""

    def __init__(
        self,
        model: Any = None,
        time_limit: float = 600,
        target_precision: float | None = None,
        class_weights: str | None = None,
        device: str = "auto",
        random_seed: int = 0,
        verbose: bool = False,
    ) -> None:
        self.model, self.time_limit, self.target_precision = model, time_limit, target_precision
        self.class_weights, self.device, self.random_seed, self.verbose = class_weights, device, random_seed, verbose

    def fit(self, X: Any, y: Any) -> "DocumentClassifier":
        flags = AutoOptions.parse({name: value for name, value in self.get_params().items() if name != "verbose"})
        budget, examples, labels = Budget(flags.time_limit), examples_of(X), self._encode(y)
        if len(labels) != len(examples):
            raise InputError(f"There are {len(examples)} texts and {len(labels)} labels. Give one for each.")
        examples = [example._replace(label=label) for example, label in zip(examples, labels, strict=True)]
        task_class = Classification if self._form == "one" else MultiLabel
        with showing_progress() if self.verbose else nullcontext():
            data = arrange(task_class, examples, flags.for_training, budget.limit, share=0)
            with scratch_search(data, flags.for_training, budget) as search:
                task, best = search.run().task, search.folder.best
                files = {
                    path.relative_to(best).as_posix(): path.read_bytes() for path in best.rglob("*") if path.is_file()
                }
            for note in search.notes:
                log.info("%s", note)
            assert isinstance(task, LabellingTask)
            task.announce_acceptance()
        self.candidates_, self.notes_, self._files, self._loaded = search.table(), search.notes, files, None
        return self

    def answers(self, X: Any, explain: bool = False) -> list[Prediction]:
        """As `ernie predict` gives them, with `accepted` and `evidence`. Their labels are text."""
        check_is_fitted(self, "candidates_")
        if self._loaded is None:
            with tempfile.TemporaryDirectory(prefix="ernie-") as folder:
                self._write(Path(folder))
                self._loaded = open_blend(Path(folder), LoadOptions(device=self.device))
        return list(self._loaded.stream(examples_of(X), explain=explain))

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

    def _encode(self, y: Any) -> list[Any]:
        """Each row's label, or list of labels, as text. Sets `classes_`."""
        values = y.to_numpy() if hasattr(y, "to_numpy") else y.toarray() if hasattr(y, "toarray") else y
        if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
            values = values[:, 0]
        rows = list(values)
        for index, label in enumerate(rows):
            if any(map(_missing, label if _several(label) else [label])):
                raise InputError(f"y[{index}]: the label is missing. Give the row one, or leave it out.")
        if rows and all(map(_several, rows)):
            if (
                len(set(map(len, rows))) == 1
                and type_of_target(np.array(list(map(list, rows)))) == "multilabel-indicator"
            ):
                marks = np.array(list(map(list, rows)))
                self._form, self.classes_ = marks.dtype.str, np.array(getattr(y, "columns", range(marks.shape[1])))
            else:
                binarizer = MultiLabelBinarizer()
                marks, self._form, self.classes_ = binarizer.fit_transform(rows), "lists", binarizer.classes_
            self._names = self._named()
            return [sorted(self._names[index] for index in np.flatnonzero(row)) for row in marks]
        if len({isinstance(label, str) for label in rows}) > 1:
            raise InputError("Some labels are text and some are not. Give them all one type.")
        labels = values if isinstance(values, np.ndarray) else np.array(rows)
        if labels.dtype.kind == "f" and type_of_target(labels) == "continuous":
            raise InputError("The labels are continuous numbers, not classes. Use `ernie auto --task regression`.")
        self._form, (self.classes_, codes) = "one", np.unique(labels, return_inverse=True)
        self._names = self._named()
        return [self._names[code] for code in codes]

    def _named(self) -> list[str]:
        names = [label_text(str(label)) for label in self.classes_]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise InputError(f"Two labels both read as {twice!r}. Spell them alike, or more differently.")
        return names


def _several(label: Any) -> bool:
    return isinstance(label, Collection) and not isinstance(label, str | bytes)


def _missing(label: Any) -> bool:
    return not label.strip() if isinstance(label, str) else str(label) in ("None", "nan", "<NA>")
