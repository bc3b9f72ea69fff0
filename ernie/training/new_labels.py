"""Going on from a trained model when the data has labels that it lacks: its head keeps the rows that it has."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ernie.models.loading import Weights
from ernie.options import TrainOptions
from ernie.tasks import Example, Task
from ernie.tasks.classification import Classification
from ernie.tasks.multi_label import MultiLabel
from ernie.weights.tensor_files import Tensors
from reader.tables.table import listing

log = logging.getLogger(__name__)

HEAD = ("head.classifier.weight", "head.classifier.bias")


def with_new_labels(
    trained: Task | None, posed: Task, examples: Sequence[Example], weights: Weights, options: TrainOptions
) -> tuple[Task, Tensors] | None:
    """The task and tensors to go on from, if the `posed` task shares labels with the `trained` one.

    Labels that the data lacks stay too, unless a flag fixes the list. A new label's row starts as the mean row.
    """
    if not (isinstance(trained, Classification | MultiLabel) and isinstance(posed, type(trained))):
        return None
    if not set(trained.labels) & set(posed.labels):
        return None
    task = posed
    absent = [name for name in trained.labels if name not in posed.labels]
    if absent and not (options.num_labels or options.label_map_config):
        log.warning("The head keeps labels that the data lacks: %s. --label_map_config drops them.", listing(absent))
        others = [examples[0]._replace(label=name if isinstance(task, Classification) else [name]) for name in absent]
        task, _ = type(task).for_training([*examples, *others], None, weights.config, options)
    task = replace(task, pooling=trained.pooling, combine=options.combine or trained.combine)
    places = {name: index for index, name in enumerate(trained.labels)}
    if new := [name for name in task.labels if name not in places]:
        log.info("The head keeps its rows for the known labels, and gains %s.", listing(new))
    columns, tensors = [places.get(name, -1) for name in task.labels], dict(weights.tensors)
    for name in HEAD:
        with_mean = np.concatenate([tensors[name], tensors[name].mean(-1, keepdims=True)], -1)
        tensors[name] = np.ascontiguousarray(with_mean[..., columns])
    return task, tensors


def kept_labels(trained: Task | None, task: Task) -> list[int]:
    """The task's labels that the trained head knows, if it also has others."""
    known, labels = set(getattr(trained, "labels", ())), getattr(task, "labels", ())
    kept = [index for index, name in enumerate(labels) if name in known]
    return kept if isinstance(task, Classification | MultiLabel) and len(kept) < len(labels) else []
