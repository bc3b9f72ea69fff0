"""`ernie eval --against`: a new model beside an old one, on the same documents and against the same labels."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ernie.inference.blend_folder import load_model
from ernie.inference.predictor import BasePredictor
from ernie.linear.comparison import MIN_DOCUMENTS, beside, paired_lead
from ernie.monitoring.label_counts import Counts, field_counts, label_counts, renamed_labels
from ernie.monitoring.options import ComparisonOptions
from ernie.splits.rows import duplicates_among
from ernie.tasks import Example, Prediction, Task
from ernie.tasks.fields import Fields
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.regression import Regression
from reader.tables.columns import column_key
from tokenization.errors import InputError

log = logging.getLogger(__name__)


class Rival(NamedTuple):
    """The old model, and the file's rows as it reads them."""

    model: BasePredictor
    examples: list[Example]  # those of labels and fields have no label here, as the model may not know it
    rows: list[int]  # where each stands among the new model's
    labels: list[Any]  # the true ones


class ModelComparison(NamedTuple):
    result: dict[str, Any]  # what the command prints under "against"
    kind: str  # what `labels` holds: "label" or "field"
    root_mean_square_errors: tuple[float, float] | None = None  # of the new and the old model, in a regression


def open_rival(model: BasePredictor, examples: list[Example], options: ComparisonOptions) -> Rival:
    """Whatever keeps the two from being compared shows here, before any document is answered."""
    try:
        old = load_model(replace(options, model=options.against))
        if old.task.name != model.task.name:
            raise InputError(f"it is for {old.task.name}, but --model is for {model.task.name}. Give two of one task.")
        if not old.task.fine_tuned:
            raise InputError("pretrained models have no answers to compare. Fine-tune both, and compare those.")
        if isinstance(old.task, LabellingTask) and not _share_a_label(old.task, model.task):
            raise InputError("it has none of the labels of --model. Give two models that name their labels alike.")
        own = {(one.place, one.id): one for one in _rows_for(old, model, examples, options)}
        rows = [row for row, one in enumerate(examples) if (one.place, one.id) in own]
        if not rows:
            raise InputError(f"it can use none of the rows of {options.input} that --model can. Check the columns.")
        if len(rows) < len(examples):
            log.warning("The comparison leaves out %d rows that the old model cannot use.", len(examples) - len(rows))
        same_rows = [own[examples[row].place, examples[row].id] for row in rows]
        labels = [examples[row].label for row in rows]
        if isinstance(old.task, Fields):  # the file may have columns for fields that only the old model knows
            labels = [_by_key(one.label or {}) | _by_key(label) for one, label in zip(same_rows, labels, strict=True)]
        if isinstance(old.task, LabellingTask | Fields):
            same_rows = [one._replace(label=None) for one in same_rows]
            for example in same_rows:
                old.task.check(example)
        else:
            same_rows = [one._replace(label=label) for one, label in zip(same_rows, labels, strict=True)]
            old.task.check_scored(str(options.input), same_rows)
        return Rival(old, same_rows, rows, labels)
    except InputError as error:
        raise InputError(f"--against {options.against}: {str(error).removeprefix(f'{options.against}: ')}") from None


def _share_a_label(old: LabellingTask, new: LabellingTask) -> bool:
    return not set(new.label_names).isdisjoint(renamed_labels(old, new).values())


def _rows_for(
    old: BasePredictor, new: BasePredictor, examples: list[Example], options: ComparisonOptions
) -> list[Example]:
    if old.columns == new.columns:
        return examples
    if options.input == "-":
        raise InputError("the models read different columns, so --input is read twice. Save it as a file.")
    arguments = str(options.input), options.read_options
    try:
        return list(old.read(*arguments, True, options.max_eval_examples))
    except InputError:  # the file need not have the old model's label columns; any other fault shows again
        return list(old.read(*arguments, False, options.max_eval_examples))


def _by_key(cells: dict[str, Any]) -> dict[str, Any]:
    return {column_key(name): cell for name, cell in cells.items()}


def compare_models(
    task: Task,
    examples: Sequence[Example],
    answers: Sequence[Prediction],
    rival: Rival,
    old_answers: Sequence[Prediction],
    groups: np.ndarray | None = None,
) -> ModelComparison:
    """`groups` [N] numbers the near-duplicates among `examples`, where they have been found already."""
    groups = (duplicates_among(type(task), examples) if groups is None else groups)[rival.rows]
    examples, answers = [examples[row] for row in rival.rows], [answers[row] for row in rival.rows]
    old_task = rival.model.task
    old_examples = [one._replace(label=label) for one, label in zip(rival.examples, rival.labels, strict=True)]
    metric, errors, by_label = task.main_metric, None, dict[str, Any](labels={})
    if isinstance(task, LabellingTask | Fields):
        if isinstance(task, Fields):
            counts = field_counts((task, examples, answers), (old_task, old_examples, old_answers))
        else:
            counts = label_counts(examples, (task, answers), (old_task, old_answers))
        # With one label for each document, the F1 over all labels is the accuracy.
        overall, by_label = _scored(counts.by_document(), _f1, groups), _by_label(counts, groups, metric == "accuracy")
    elif isinstance(task, Regression):
        new, old = task.metrics(examples, answers), beside((task, answers), (old_task, old_answers), examples, groups)
        overall, errors = _judged(old["lead"], new[metric], old[metric], groups), (new["rmse"], old["rmse"])
    else:
        sides = (task, examples, answers), (old_task, old_examples, old_answers)
        scores = np.array([[one.score for one in map(own.judge, rows, found)] for own, rows, found in sides]).T
        metric, overall = task.score_name, _scored(np.stack([scores, np.ones_like(scores)], -1), _mean, groups)
    result = dict.fromkeys(("lead", "verdict", "labels")) | {"metric": metric} | overall | by_label
    return ModelComparison(result, "field" if isinstance(task, Fields) else "label", errors)


def _by_label(counts: Counts, groups: np.ndarray, one_label_each: bool) -> dict[str, Any]:
    """Each label's F1, and where the models' labels differ, the main metric on those that they share."""
    entries = defaultdict[str, list[int]](list)
    for entry, name in enumerate(counts.names):
        entries[name].append(entry)
    labels = {name: _scored(counts.tallies[own], _f1, groups[counts.rows[own]]) for name, own in entries.items()}
    found: dict[str, Any] = {"labels": dict(sorted(labels.items(), key=lambda pair: pair[1]["lead"]["value"]))}
    if not (counts.only_new or counts.only_old):
        return found
    is_shared = np.array([name in counts.shared for name in counts.names], bool)
    if one_label_each:  # whole documents count, so that giving one of them a label that is not shared is still a miss
        is_shared = np.isin(counts.rows, counts.rows[is_shared & (counts.tallies[:, 0, 2] > 0)])
    rows = np.unique(counts.rows[is_shared])
    shared = _scored(counts.by_document(is_shared)[rows], _f1, groups[rows]) if len(rows) else None
    return found | {"only_new": counts.only_new, "only_old": counts.only_old, "shared": shared}


def _scored(tallies: np.ndarray, score: Callable[[np.ndarray], np.ndarray], groups: np.ndarray) -> dict[str, Any]:
    """`tallies` is [documents, 2 models, tallies]."""
    new, old = score(tallies.sum(0).T).tolist()
    return _judged(paired_lead(tallies, score, groups), new, old, groups)


def _judged(lead: dict[str, float], new: float, old: float, groups: np.ndarray) -> dict[str, Any]:
    independent, verdict = len(np.unique(groups)), "unclear"
    if independent >= MIN_DOCUMENTS and (lead["low"] > 0 or lead["high"] < 0):
        verdict = "better" if lead["low"] > 0 else "worse"
    sizes = {"documents": len(groups), "independent_documents": independent}
    return {"lead": lead, "verdict": verdict, "new": new, "old": old, **sizes}


def _f1(total: np.ndarray) -> np.ndarray:
    right, given, true = total
    return 2 * right / np.maximum(given + true, 1e-12)


def _mean(total: np.ndarray) -> np.ndarray:
    return total[0] / total[1]
