"""Which unused columns would help as --feature_columns, and which give the label away."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ernie.analysis.options import CheckOptions
from ernie.linear.baseline import Baseline
from ernie.linear.column_screening import MIN_ROWS, column_scores, gives_label_away, screened_rows
from ernie.linear.folds import Supervision, covered
from ernie.linear.stacking import stack
from ernie.runtime.logs import silenced
from ernie.splits import Splitter
from ernie.tasks import Example
from ernie.tasks.decisions import common_threshold
from reader.column_types import infer_column
from reader.feature_cells import feature_cell
from reader.further_columns import read_further_columns
from reader.tables.cells import BadCell
from reader.tables.table import excerpt
from tokenization.errors import InputError

MAX_COLUMNS = 50
MIN_GAIN, MIN_STANDARD_ERRORS = 0.01, 2.5  # a helpful column takes this share off the loss, and so far beyond chance


def measure_columns(
    path: str,
    names: Sequence[str],
    examples: Sequence[Example],
    splitter: Splitter,
    baseline: Baseline,
    options: CheckOptions,
) -> tuple[list[dict[str, Any]], list[str]]:
    """For each column, what adding it alone to the baseline does out of fold; and notes on those not measured."""
    supervision = Supervision(baseline.targets, splitter, np.ones(len(examples), np.float32))
    rows = screened_rows(supervision)
    examples, supervision, words = [examples[row] for row in rows], supervision[rows], baseline.out_of_fold[rows]
    if not names or covered(words).sum() < MIN_ROWS:
        return [], []
    notes = [f"Only the first {MAX_COLUMNS} unused columns were measured."] * (len(names) > MAX_COLUMNS)
    places, found = [example.place for example in examples], []
    try:
        with silenced("reader"):
            cells = read_further_columns(path, options.read_options, {one: one for one in names[:MAX_COLUMNS]}, places)
    except InputError:  # a column's name is repeated, or a row has several examples
        return [], ["The unused columns could not be told apart, so they were not measured."]
    for name, own in cells.items():
        try:
            own = {place: feature_cell(own[place]) for place in places}
            column = infer_column(name, own, None, options.date_order, lambda _: None)  # type: ignore[arg-type]
        except (BadCell, InputError) as error:
            cause = f"A cell {error.cause}." if isinstance(error, BadCell) else error
            notes.append(f"Column {excerpt(name)} was not measured. {cause}")
            continue
        values = list(map(column.value, own.values()))  # type: ignore[arg-type]
        gain = _gain(baseline, examples, supervision, words, column_scores(column, values, supervision))
        leaks = gives_label_away(column, values, supervision)
        found.append({"column": name, "type": column.type, **gain, "gives_label_away": leaks})
        found[-1]["helps"] &= not leaks
    return found, notes


def _gain(
    baseline: Baseline, examples: Sequence[Example], supervision: Supervision, words: np.ndarray, column: np.ndarray
) -> dict[str, Any]:
    """The main metric `without` and `with` the column's scores, and whether it `helps`."""
    task, rows = baseline.task, np.flatnonzero(covered(words) & covered(column))
    targets, scored = supervision.targets[rows], [examples[row] for row in rows]
    found, losses = dict[str, Any](metric=task.main_metric), []
    for key, members in (("without", {"words": words[rows]}), ("with", {"words": words[rows], "column": column[rows]})):
        scores = stack(task, targets, members).scores(members)
        decided = common_threshold(task, scores, targets)
        found[key] = decided.metrics(scored, list(map(decided.prediction, scores)))[task.main_metric]
        losses.append(task.losses(scores, targets))
    by_group = np.bincount(np.unique(supervision.splitter.groups[rows], return_inverse=True)[1], losses[0] - losses[1])
    least = max(MIN_GAIN * losses[0].sum(), MIN_STANDARD_ERRORS * by_group.std() * len(by_group) ** 0.5)
    return found | {"helps": bool(by_group.sum() > least and found["with"] > found["without"])}
