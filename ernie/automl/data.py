"""The documents of a search: those that it learns from, and those that only score the result."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ernie.automl.field_problem import FieldProblem
from ernie.automl.guidance import NO_GUIDANCE, Guidance
from ernie.automl.options import SearchOptions
from ernie.automl.problem import BaseProblem, Problem
from ernie.automl.sampling import affordable
from ernie.automl.scoping import scope_settings
from ernie.automl.self_training import MAX_LABELLED, learns_from_pool
from ernie.inference.members import Batch
from ernie.linear.baseline import MAX_LABELS
from ernie.linear.folds import Supervision
from ernie.options import TrainOptions
from ernie.splits import Splitter
from ernie.splits.near_duplicates import members_of, numbered
from ernie.splits.rows import describe_holdout, duplicates_among, splitter_for
from ernie.tasks import Example
from ernie.tasks.classification import Classification
from ernie.tasks.fields import Fields
from ernie.tasks.intervals import TalliedTask
from ernie.tasks.labelling import LabellingTask
from reader.corpus import text_hash
from reader.tables.table import listing
from tokenization.errors import InputError

log = logging.getLogger(__name__)

MIN_DOCUMENTS = 4
# The stored model never learns from the holdout, so it is small. A small file gives more, to have a score at all.
HOLDOUT_SHARE, SMALL_FILE_SHARE, SMALL_HOLDOUT, MAX_HOLDOUT = 0.1, 0.15, 60, 1000
MIN_TO_WEIGH = 50  # labelled texts; fewer cannot show whether another member beats the one that learnt from the pool
MIN_HOLDOUT_GROUPS = 10  # MAX_HOLDOUT yields to this, where groups are large


@dataclass(frozen=True)
class Data:
    problem: BaseProblem
    text_of: np.ndarray  # for each of the file's rows, its text in the problem; -1 if it is held out or not sampled
    holdout: list[Example] = field(default_factory=list)
    holdout_groups: np.ndarray | None = None  # [holdout]
    unscored_share: float = 0.0  # of the rows are of classes so rare that the holdout cannot speak for them
    notes: list[str] = field(default_factory=list)


def pose_task(
    task_class: type[TalliedTask], examples: Sequence[Example], options: TrainOptions, guidance: Guidance = NO_GUIDANCE
) -> TalliedTask:
    """Refuses data that nothing can be learnt from."""
    options = replace(options, dev_fraction=HOLDOUT_SHARE)  # thresholds are always tuned
    task = task_class.posed_by([*examples, *guidance.names_as_rows(task_class)], options)
    if len(task.label_names) > MAX_LABELS:
        raise InputError(
            f"There are {len(task.label_names):,} labels, and this command takes at most {MAX_LABELS:,}. Check "
            "--label_column, or use `ernie train`."
        )
    for example in examples:
        task.check(example)
    if not (guidance or _can_teach(examples)):
        raise InputError(
            f"{examples[0].place}: it takes {MIN_DOCUMENTS} different documents to learn from, which must not all have "
            "the same labels or values. Add some, or check --label_column."
            + " With --label_names, fewer will do."
            * isinstance(task, LabellingTask)
        )
    return task


def _can_teach(examples: Sequence[Example]) -> bool:
    return len(set(map(text_hash, examples))) >= MIN_DOCUMENTS and any(
        one.label != examples[0].label for one in examples
    )


def arrange(
    task_class: type[TalliedTask],
    examples: Sequence[Example],
    options: TrainOptions,
    time_limit: float,
    share: float | None,
    row_weights: np.ndarray | None = None,
    guidance: Guidance = NO_GUIDANCE,
) -> Data:
    """`share` of the documents are held out; with None, as many as suits their number."""
    task = pose_task(task_class, examples, options, guidance)
    if options.int8 and isinstance(task, Fields):
        log.warning("--int8 has no effect on learning fields. Give it to `predict`, `eval` or `serve`.")
    if examples:
        data = _split(task, examples, options, time_limit, share, row_weights, guidance)
    else:
        data = _no_labels(task, options)
    return _guided(data, guidance, options) if isinstance(task, LabellingTask) else data


def _guided(data: Data, guidance: Guidance, options: TrainOptions) -> Data:
    """A classifier's data, with its names, its pool and the settings of its scope."""
    problem, task, notes = data.problem, data.problem.task, list(data.notes)
    assert isinstance(problem, Problem)
    is_unseen = ~problem.targets.any(0)
    has_few = len(problem) < MIN_TO_WEIGH and guidance.outweighs(len(problem), len(task.label_names))
    suffice = not guidance or (problem.can_be_scored and _can_teach(problem.rows) and not (is_unseen.any() or has_few))
    if guidance and problem.rows and is_unseen.any():
        unseen = [task.label_names[column] for column in np.flatnonzero(is_unseen)]
        notes.append(
            f"No document has the label(s) {listing(unseen)}, so they are learnt from their names, and no score or "
            "precision speaks for them. Once every class has an example, or these are no longer named, further "
            "learners join the blend."
        )
        if options.class_weights and options.class_weights.lower() == "balanced" and isinstance(task, Classification):
            task = replace(task, class_weights=np.where(is_unseen, 1.0, task.class_weights or 1.0).tolist())
    if not suffice and options.read_options.features:
        notes.append("The labels are too few to learn from --feature_columns, so the model ignores them.")
    rate, other = scope_settings(task, options)
    problem = replace(problem, task=task, guidance=guidance, labels_suffice=suffice, scope_rate=rate, other_label=other)
    problem = replace(problem, may_cascade=isinstance(options, SearchOptions))
    if guidance.pool and not learns_from_pool(problem):
        notes.append(f"--unlabelled_set has no effect, since more than {MAX_LABELLED:,} documents have labels.")
    return replace(data, problem=problem, notes=notes)


def _no_labels(task: TalliedTask, options: TrainOptions) -> Data:
    assert isinstance(task, LabellingTask)
    none, supervision = np.zeros(0, int), Supervision.of_independent(task.targets([]))
    problem = Problem(
        task=task,
        texts=Batch([]),
        rows=[],
        options=options,
        supervision=supervision,
        duplicates=none,
        text_of_row=none,
        can_be_scored=False,
    )
    return Data(problem, none)


def _split(
    task: TalliedTask,
    examples: Sequence[Example],
    options: TrainOptions,
    time_limit: float,
    share: float | None,
    row_weights: np.ndarray | None,
    guidance: Guidance,
) -> Data:
    task_class, all_texts = type(task), numbered(map(text_hash, examples))
    all_distinct = _distinct(examples, all_texts)
    sample = affordable(task, all_distinct, time_limit, 0 if share == 0 else 2 * (share or HOLDOUT_SHARE))
    sampled = np.flatnonzero(np.isin(all_texts, sample.kept))
    rows, texts = [examples[row] for row in sampled], np.searchsorted(sample.kept, all_texts[sampled])
    duplicates = duplicates_among(task_class, [all_distinct[text] for text in sample.kept])[texts]
    splitter, labels, notes = splitter_for(task_class, rows, duplicates), list(map(task.labels_in, rows)), sample.notes
    if len(splitter.sizes) < len(rows):
        log.info(
            "The %s rows are %s independent documents: near-duplicates and groups stay together in every split.",
            f"{len(rows):,}", f"{len(splitter.sizes):,}",
        )  # fmt: skip

    held, can_be_scored = np.zeros(len(rows), bool), splitter.can_be_scored(labels)
    if not can_be_scored:
        notes.append(
            "There is no score, and nothing can be accepted: no class has two independent documents, so none can be "
            "held out. Add different documents, or score a labelled file with `ernie eval`."
        )
        splitter = Splitter(texts, splitter.strata)
    elif share is None and guidance.outweighs(len(splitter.sizes), len(task.label_names)):
        notes.append("The labels are too few to spare any for a holdout. --dev_fraction holds some out anyway.")
    elif share != 0:
        share = share or _holdout_share(len(splitter.sizes), len(sample.kept))
        held = splitter.holdout(share, options.random_seed, labels, np.isin(sample.kept, sample.unbiased)[texts])
        held &= len(set(texts[~held])) >= MIN_DOCUMENTS and len(set(splitter.groups[~held])) > 1
    unscored_share, holdout_notes = describe_holdout(splitter, labels, held)

    train, text_of = np.flatnonzero(~held), np.full(len(examples), -1)
    text_of[sampled[train]] = np.arange(len(train)) if isinstance(task, Fields) else numbered(texts[train].tolist())
    weights = None if row_weights is None else row_weights[sampled[train]]
    problem = _problem(
        task,
        [rows[row] for row in train],
        text_of[sampled[train]],
        splitter[train],
        duplicates[train],
        weights,
        options,
    )
    holdout = [rows[row] for row in np.flatnonzero(held)]
    problem = replace(problem, can_be_scored=can_be_scored)
    return Data(problem, text_of, holdout, splitter.groups[held], unscored_share, notes + holdout_notes)


def _holdout_share(groups: int, texts: int) -> float:
    share = max(HOLDOUT_SHARE, min(SMALL_FILE_SHARE, SMALL_HOLDOUT / groups))
    return min(share, max(MAX_HOLDOUT / texts, MIN_HOLDOUT_GROUPS / groups))


def _distinct(rows: Sequence[Example], texts: np.ndarray) -> list[Example]:
    """For each text, the first of its rows that has its commonest label."""
    chosen = np.unique(texts, return_index=True)[1]
    for copies in members_of(texts, at_least=2):
        labels = numbered(json.dumps(rows[row].label) for row in copies)
        chosen[texts[copies[0]]] = copies[np.bincount(labels)[labels].argmax()]
    return [rows[row] for row in chosen]


def _problem(
    task: TalliedTask,
    rows: list[Example],
    texts: np.ndarray,
    splitter: Splitter,
    duplicates: np.ndarray,
    row_weights: np.ndarray | None,
    options: TrainOptions,
) -> BaseProblem:
    """The arrays are by row. A family of near-duplicates weighs as one document, since it teaches little more."""
    if isinstance(task, Fields):
        weights = (1 / np.bincount(duplicates)[duplicates]).astype(np.float32)
        return FieldProblem(
            task=task, texts=Batch(rows), rows=rows, options=options, splitter=splitter, weights=weights
        )
    examples, firsts, copies = _distinct(rows, texts), np.unique(texts, return_index=True)[1], np.bincount(texts)
    row_weights = np.ones(len(rows)) if row_weights is None else row_weights / row_weights.mean()
    targets, duplicates = task.targets(examples), numbered(duplicates[firsts].tolist())
    for own in members_of(texts, at_least=2):
        if any(rows[row].label != rows[own[0]].label for row in own):
            targets[texts[own[0]]] = np.average(task.targets([rows[row] for row in own]), 0, row_weights[own])
    weights = np.bincount(texts, row_weights) / copies / np.bincount(duplicates)[duplicates]
    supervision = Supervision(targets, replace(splitter[firsts], strata=targets.argmax(1)), weights.astype(np.float32))
    return Problem(
        task=task,
        texts=Batch(examples),
        rows=rows,
        options=options,
        supervision=supervision,
        duplicates=duplicates,
        text_of_row=texts,
    )
