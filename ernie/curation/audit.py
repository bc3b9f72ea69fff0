"""`ernie audit`: every row by how doubtful its label is, judged by models that did not learn from it."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.data import arrange
from ernie.automl.field_problem import FieldProblem
from ernie.automl.learners import LEARNERS
from ernie.automl.sampling import MAX_WORDS
from ernie.automl.search import Search, scratch_search
from ernie.automl.training_file import read_training_file
from ernie.curation.doubtful_cells import doubtful_cells
from ernie.curation.file_cell import file_cell
from ernie.curation.options import AuditOptions
from ernie.inference.blend import Blend
from ernie.inference.members import Batch
from ernie.inference.writers import check_output, write_answers
from ernie.splits import near_duplicates
from ernie.splits.near_duplicates import numbered
from ernie.splits.rows import duplicates_among, with_split_columns
from ernie.tasks import Example
from ernie.tasks.classification import Classification
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.preparation import settle
from reader.corpus import CHUNK_CHARACTERS, chunks
from tokenization.errors import InputError

log = logging.getLogger(__name__)

SUSPECT_ODDS = 3.0  # of the suggestion, against the label
SUSPECT_DEVIATIONS = 3.0  # of a number, from its prediction
MAX_NAMED = 5  # of a row's near-duplicates

Row = dict[str, Any]


def audit_labels(flags: AuditOptions) -> Row:
    if not flags.train_set:
        raise InputError("No file was chosen. Give --train_set.")
    check_output(flags.output, flags.train_set)
    budget, options = Budget(flags.time_limit), settle(flags.for_training)
    with budget.reading():
        task_class, examples = read_training_file(options)
    examples = with_split_columns(examples, flags.train_set, options, options.read_options)
    data = arrange(task_class, examples, options, MAX_WORDS, share=0)
    if not data.problem.can_be_scored:
        raise InputError(
            f"{flags.train_set}: no class has two independent documents, so no label can be judged by the others. "
            "Add different documents, or check --label_column and --group_column."
        )
    with scratch_search(data.problem.scoring_every_text(), budget) as search:
        task = search.run([learner for learner in LEARNERS if learner.scores_every_text]).blend.task
        for note in (*data.notes, *search.notes):
            log.warning("%s", note)
        if isinstance(search.problem, FieldProblem):
            return _audit_cells(search, search.problem, examples, data.text_of, flags.output)
        scores = _scores(search, examples, data.text_of)

    both_ways = zip(near_duplicates(examples).tolist(), duplicates_among(task_class, examples).tolist(), strict=True)
    conflicts = _conflicts(examples, numbered(both_ways))  # alike by their texts alone, and also given their labels
    rows = [
        {"id": example.id, "label": example.label, **doubt, "conflicts_with": others, "place": example.place}
        | file_cell(example.file, flags.output)
        for example, doubt, others in zip(examples, _doubts(task, examples, scores), conflicts, strict=True)
    ]
    write_answers(sorted(rows, key=lambda row: -row["score"]), flags.output)
    suspects, conflicting = sum(row["suspect"] for row in rows), [row for row in rows if row["conflicts_with"]]
    score = search.problem.score(task, search.choice.out_of_fold)
    assert score is not None
    log.info(
        "%s of %s labels are suspect, by models whose out-of-fold %s is %s. Read from the top, until few are wrong.",
        f"{suspects:,}", f"{len(rows):,}", task.main_metric, score,
    )  # fmt: skip
    if conflicting:
        pairs = "; ".join(f"{row['id']!r} and {row['conflicts_with'][0]!r}" for row in conflicting[:MAX_NAMED])
        log.warning(
            "%d rows have a near-duplicate with another label (see conflicts_with): %s.", len(conflicting), pairs
        )
    return {
        "documents": len(rows),
        "suspect": suspects,
        "conflicting": len(conflicting),
        task.main_metric: score.value,
        "low": score.low,
        "high": score.high,
    }


def _audit_cells(
    search: Search, problem: FieldProblem, examples: Sequence[Example], text_of: np.ndarray, output: str
) -> Row:
    """Rows beyond the sample of a huge file are answered by the blend, which never saw them."""
    blend, scores = search.choice.blend, search.choice.out_of_fold
    answered, beyond = problem.answered(blend.task, scores), [examples[row] for row in np.flatnonzero(text_of < 0)]
    files = {example.place: file_cell(example.file, output) for example in examples}
    found = doubtful_cells(blend.task, [*answered.examples, *beyond], [*answered.answers, *blend.stream(beyond)])
    cells = [cell | files[cell["place"]] for cell in found]
    write_answers(sorted(cells, key=lambda cell: -cell["score"]), output)
    suspects, score = sum(cell["suspect"] for cell in cells), problem.score(blend.task, scores)
    assert score is not None
    log.info(
        "%s of %s cells are suspect, by models whose out-of-fold micro_f1 is %s.",
        f"{suspects:,}",
        f"{len(cells):,}",
        score,
    )
    return {
        "documents": len(examples),
        "cells": len(cells),
        "suspect": suspects,
        "micro_f1": score.value,
        "low": score.low,
        "high": score.high,
    }


def _scores(search: Search, examples: Sequence[Example], text_of: np.ndarray) -> np.ndarray:
    """[N, K]. Rows beyond the sample of a huge file are scored by a blend of the fast members, which never saw them."""
    scores = search.out_of_fold_everywhere()[text_of]
    if len(beyond := np.flatnonzero(text_of < 0)):
        fast = {name: one for name, one in search.problem.candidates.items() if not one.expensive}
        blend, parts = search.problem.choose(fast).blend, chunks((examples[row] for row in beyond), CHUNK_CHARACTERS)
        assert isinstance(blend, Blend)
        scores[beyond] = np.concatenate([blend.decision_function(Batch(part)) for part in parts])
    return scores


def _doubts(task: WholeTextTask, examples: Sequence[Example], scores: np.ndarray) -> list[Row]:
    """`score` runs from 0 to 1. With labels, it is the probability that the one most in doubt is wrong."""
    targets, expected = task.targets(examples), task.expected(scores)
    answers = map(task.prediction, scores)
    if isinstance(task, Classification):
        own = (expected * targets).sum(1)
        doubts, suspect = 1 - own, expected.max(1) > SUSPECT_ODDS * own
        suggested = [answer["label"] for answer in answers]
    elif isinstance(task, LabellingTask):
        doubts = np.abs(expected - targets).max(1)
        suggested = [answer["labels"] for answer in answers]
        differs = [set(labels) != set(example.label) for labels, example in zip(suggested, examples, strict=True)]
        suspect = (doubts > SUSPECT_ODDS * (1 - doubts)) & differs
    else:
        misses = np.abs(expected - targets)[:, 0]
        deviations = misses / max(1.4826 * np.median(misses), 1e-6)  # a spread that the wrong ones do not widen
        doubts, suspect = deviations / (deviations + SUSPECT_DEVIATIONS), deviations > SUSPECT_DEVIATIONS
        suggested = [answer["value"] for answer in answers]
    rows = zip(suggested, doubts.tolist(), suspect.tolist(), strict=True)
    return [dict(zip(("suggested", "score", "suspect"), row, strict=True)) for row in rows]


def _conflicts(examples: Sequence[Example], duplicates: np.ndarray) -> list[list[str | int]]:
    """For each row, the ids of a few near-duplicates with other labels."""
    groups = duplicates.tolist()
    ids: dict[int, dict[str, list[str | int]]] = defaultdict(lambda: defaultdict(list))
    for group, example in zip(groups, examples, strict=True):
        if len(own := ids[group][str(example.label)]) < MAX_NAMED:
            own.append(example.id)
    return [
        [other for label, own in ids[group].items() if label != str(example.label) for other in own][:MAX_NAMED]
        for group, example in zip(groups, examples, strict=True)
    ]
