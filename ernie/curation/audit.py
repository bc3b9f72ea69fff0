"""`ernie audit`: every row by how doubtful its label is, judged by models that did not learn from it."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ernie.automl.budget import Budget
from ernie.automl.data import MOST_WORDS, arrange, read_training_file
from ernie.automl.search import Search, scratch_search
from ernie.curation.options import AuditOptions
from ernie.inference.writers import check_output, write_answers
from ernie.linear.near_copies import near_copies, signatures
from ernie.linear.terms import Words
from ernie.linear.word_model import WordModel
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
MOST_NAMED = 5  # of a row's near-copies

Row = dict[str, Any]


def audit_labels(flags: AuditOptions) -> Row:
    if not flags.train_set:
        raise InputError("No file was chosen. Give --train_set.")
    check_output(flags.output, flags.train_set)
    budget, options = Budget(flags.time_limit), settle(flags.for_training)
    task_class, examples = read_training_file(options)
    conflicts = _conflicts(examples)
    data = replace(arrange(task_class, examples, options, MOST_WORDS, share=0), enough=math.inf)
    with scratch_search(data, options, budget) as search:
        task = search.run(fine_tune=False).task
        scores = _scores(search, examples)
    for note in search.notes:
        log.warning("%s", note)

    rows = [
        {"id": example.id, "label": example.label, **doubt, "conflicts_with": others, "place": example.place}
        for example, doubt, others in zip(examples, _doubts(task, examples, scores), conflicts, strict=True)
    ]
    write_answers(sorted(rows, key=lambda row: -row["score"]), flags.output)
    suspects, conflicting = sum(row["suspect"] for row in rows), [row for row in rows if row["conflicts_with"]]
    score, _ = data.held_out_score(search.choice.held_out)
    log.info(
        "%s of %s labels are suspect, by models whose held-out %s is %.3f. Read from the top, until few are wrong.",
        f"{suspects:,}", f"{len(rows):,}", task.main_metric, score,
    )  # fmt: skip
    if conflicting:
        pairs = "; ".join(f"{row['id']!r} and {row['conflicts_with'][0]!r}" for row in conflicting[:MOST_NAMED])
        log.warning("%d rows have a near-copy with another label (see conflicts_with): %s.", len(conflicting), pairs)
    return {"documents": len(rows), "suspect": suspects, "conflicting": len(conflicting), task.main_metric: score}


def _scores(search: Search, examples: Sequence[Example]) -> np.ndarray:
    """[N, K]. A copy has its original's. Rows beyond the sample of a huge file are scored by the word model."""
    rows = search.data.row_of
    assert rows is not None
    scores, words = search.held_out_everywhere()[rows], search.candidates["words"].member
    assert isinstance(words, WordModel)
    if len(beyond := np.flatnonzero(rows < 0)):
        parts = chunks((examples[row] for row in beyond), CHUNK_CHARACTERS)
        scores[beyond] = np.concatenate([words.scores(Words.of(part)) for part in parts])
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


def _conflicts(examples: Sequence[Example]) -> list[list[str | int]]:
    """For each row, the ids of a few near-copies with other labels."""
    groups = near_copies(signatures(examples)).tolist()
    ids: dict[int, dict[str, list[str | int]]] = defaultdict(lambda: defaultdict(list))
    for group, example in zip(groups, examples, strict=True):
        if len(own := ids[group][str(example.label)]) < MOST_NAMED:
            own.append(example.id)
    return [
        [other for label, own in ids[group].items() if label != str(example.label) for other in own][:MOST_NAMED]
        for group, example in zip(groups, examples, strict=True)
    ]
