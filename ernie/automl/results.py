"""The end of a search: the stored model answers documents that chose nothing, as far as the time limit allows."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ernie.automl import format_2
from ernie.automl.budget import rough_words
from ernie.automl.data import Data
from ernie.automl.overview import class_overview, describe_classes
from ernie.automl.problem import Problem
from ernie.automl.search import Search
from ernie.automl.stages import BASELINE
from ernie.inference.blend import BaseBlend, Blend
from ernie.inference.blend_folder import open_blend
from ernie.inference.members import Batch
from ernie.inference.writers import write_answers
from ernie.report import Report, Split, read_history
from ernie.report.conclusion import conclude
from ernie.runtime.logs import progress_bar
from ernie.splits.rows import duplicates_among
from ernie.tasks import Example, Prediction
from reader.corpus import text_hash

log = logging.getLogger(__name__)

MIN_SAMPLE = 30  # documents; a smaller part of a file is given no score
OVERTIME, MIN_OVERTIME = 0.04, 2.0  # a share of the limit, and seconds: scoring may run so far past it
CHUNK_SECONDS = 2.0
NO_SCORE = (
    "There are no labels, so there is no score, nothing is accepted, and the probabilities only rank the answers. To "
    "get a score, label 100 documents chosen at random, and give them to `ernie eval` or as --train_set."
)
CLOSING_SECONDS = 1e-5  # for each word that is scored: the baseline's answers, the groups and the report


def finish(search: Search, data: Data, given: dict[str, list[Example]]) -> dict[str, Any]:
    """Writes predictions and the report, and returns what metrics.json holds."""
    problem, folder, notes = search.problem, search.folder, [*data.notes, *search.notes]
    blend, baseline = open_blend(folder.best, search.load_options), problem.baseline()
    scorer, splits = _Scorer(search, blend), []
    for done, (stage, examples) in enumerate((sets := ({"dev": data.holdout} if data.holdout else {}) | given).items()):
        is_holdout = examples is data.holdout
        stored = format_2.stored_holdout_scores(folder.stages) if is_holdout else {}
        answers = scorer.from_stored(examples, stored) if stored else scorer.in_time(examples, 1 / (len(sets) - done))
        rows = sorted(answers)
        if len(rows) < len(examples):
            notes.append(
                f"There was time for a random {len(rows):,} of the {len(examples):,} {stage} documents"
                f"{', too few for a score' * (len(rows) < MIN_SAMPLE)}; `ernie eval` and `ernie predict` take all."
            )
        own, found = [examples[row] for row in rows], [answers[row] for row in rows]
        write_answers(found, str(folder.path / f"{stage}_predictions.jsonl"))
        if len(rows) < min(len(examples), MIN_SAMPLE):
            own = [example._replace(label=None) for example in own]
        if is_holdout:
            groups = None if data.holdout_groups is None else data.holdout_groups[rows]
        else:
            groups = duplicates_among(type(blend.task), own) if own and own[0].label is not None else None
        lengths, explain = (
            np.array(list(map(rough_words, own))),
            partial(scorer.explained, dict(zip(map(id, own), found, strict=True))),
        )
        splits.append(
            Split.of(
                stage, blend.task, own, found, lengths, explain, groups, baseline, data.unscored_share * is_holdout
            )
        )
        problem.event_log.note("result", 0, split=stage, **splits[-1].metrics)
    problem.event_log.note("end", 0, best_step=0)
    classes = class_overview(problem, blend)
    if not (problem.rows or any(split.results for split in splits)):
        notes.append(NO_SCORE)
    if isinstance(problem, Problem) and problem.scope_rate and isinstance(blend, Blend) and not blend.scope:
        notes.append("The documents are too few to tell what is out of scope, so nothing is marked. Give more.")
    if not splits and problem.can_be_scored:
        notes.append("No documents were held out, so there are only the out-of-fold scores, which chose the model.")

    table = search.table()
    _show(search, table if problem.rows else [], classes, notes)
    documents = len(problem.rows) + len(data.holdout)
    settings = {
        "Search": {"time limit": search.budget.limit, "documents": documents},
        "Task": blend.task.shown_settings(),
    }
    report = Report(
        "ernie auto",
        blend.task.main_metric,
        read_history(folder.events),
        splits,
        settings,
        False,
        table,
        notes,
        classes,
    )
    return conclude(report, blend.task, folder.path) | {"candidates": table} | ({"classes": classes} if classes else {})


class _Scorer:
    """It knows beforehand what a document will cost, so that no long one carries the run past its limit."""

    def __init__(self, search: Search, blend: BaseBlend) -> None:
        self._blend, self._budget = blend, search.budget
        self._speeds = search.speeds
        limit = search.budget.limit
        self._end = max(limit, search.budget.spent) + max(OVERTIME * limit, MIN_OVERTIME)
        self._owed = 0.0  # seconds of work that the documents answered so far will cause afterwards

    def in_time(self, examples: Sequence[Example], share: float) -> dict[int, Prediction]:
        """By row: all the answers, or as large a random sample as that share of the time left allows."""
        order, budget = np.random.default_rng(0).permutation(len(examples)), self._budget
        deadline, began = budget.spent + share * (self._end - budget.spent), budget.spent
        lengths = np.array([rough_words(examples[row]) for row in order])
        ends, closing = np.cumsum(self._seconds(lengths)), np.cumsum(CLOSING_SECONDS * lengths)
        by_text: dict[bytes, Prediction] = {}
        answers: dict[int, Prediction] = {}
        with progress_bar("Scoring", len(examples), "documents") as advance:
            while (done := len(answers)) < len(examples):
                expected = ends[done - 1] if done else 0.0
                pace = (budget.spent - began + 1) / (expected + 1)  # how much longer it takes than expected
                in_time = np.searchsorted(pace * (ends - expected) + closing, deadline - budget.spent - self._owed)
                stop = min(in_time, max(done + 1, np.searchsorted(ends, expected + CHUNK_SECONDS)))
                if stop <= done:
                    break
                keys = {row: text_hash(examples[row]) for row in order[done:stop].tolist()}
                new = {key: examples[row] for row, key in keys.items() if key not in by_text}
                by_text.update(zip(new, self._blend.stream(new.values()), strict=True))
                answers |= {row: by_text[key] | {"id": examples[row].id} for row, key in keys.items()}
                advance(len(keys))
        self._owed += closing[len(answers) - 1] if answers else 0.0
        return answers

    def from_stored(self, examples: Sequence[Example], stored: dict[str, np.ndarray]) -> dict[int, Prediction]:
        blend, batch = self._blend, Batch(examples)
        assert isinstance(blend, Blend)
        scores = stored | {
            name: one.decision_function(batch) for name, one in blend.members.items() if name not in stored
        }
        return {
            row: {"id": examples[row].id, **blend.task.prediction(own)}
            for row, own in enumerate(blend.stack.scores(scores))
        }

    def explained(self, answers: dict[int, Prediction], examples: list[Example]) -> list[Prediction]:
        """For the report's mistakes. One that there is no time to read again is shown without its evidence."""
        found = []
        for example in examples:
            answer, words = answers[id(example)], np.array([rough_words(example)])
            fits = self._seconds(words)[0] + CLOSING_SECONDS * words[0] < max(self._end - self._budget.spent, 0.2)
            found += self._blend.explain([example], [answer]) if fits else [answer | {"segments": []}]
        return found

    def _seconds(self, lengths: np.ndarray) -> np.ndarray:
        return np.sum([speed.seconds(lengths) for speed in self._speeds], 0)


def _show(search: Search, table: list[dict[str, Any]], classes: list[dict[str, Any]], notes: list[str]) -> None:
    if table:
        _show_candidates(search, table)
    if classes:
        log.info("\n%s\n", describe_classes(classes))
    for note in notes:
        log.warning("%s", note)
    if search.notes:
        log.info("To search again with another --time_limit, give --overwrite true or another --checkpoints.")
    log.info("The model is in %s.", search.folder.best)


def _show_candidates(search: Search, table: list[dict[str, Any]]) -> None:
    width, metric = max(len(row["title"]) for row in table), search.problem.task.main_metric
    lines = [f"{'Candidate':<{width}}  {metric:>8}    95% interval  documents  seconds  docs/s  asked    share"]
    for row in table:
        is_idle = row["asked"] or row["name"] in (BASELINE, "blend")
        share = f"{row['share']:.0%}" if row["share"] else "" if is_idle else "dropped"
        asked = f"{row['asked']:.0%}" if row["asked"] and row["name"] != "blend" else ""
        speed = f"{row['documents_per_second']:,.{int(row['documents_per_second'] < 10)}f}"
        score = "no score" if row["score"] is None else f"{row['score']:>8.3f}  {row['low']:.3f} to {row['high']:.3f}"
        counts = f"{row['documents']:>9,}  {row['seconds']:>7.0f}  {speed:>6}  {asked:>5}  {share:>7}"
        lines.append(f"{row['title']:<{width}}  {score:<24}  {counts}".rstrip())
    caution = "These out-of-fold scores chose the blend, so they are a little high.\n" * search.problem.can_be_scored
    log.info("\n%s\n%s", "\n".join(lines), caution)
