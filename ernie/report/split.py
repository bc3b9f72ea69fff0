"""How a model fared on one set of documents, from its task's results."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ernie.linear.baseline import Baseline
from ernie.linear.comparison import Comparison, compare
from ernie.linear.fields.baseline import FieldBaseline
from ernie.report.charts import Chart, decision_charts
from ernie.report.classes import Confusions
from ernie.report.decisions import Decisions
from ernie.report.excerpts import Excerpt, excerpt_of
from ernie.report.fields import FieldRow, field_rows
from ernie.report.intervals import Estimate, estimate
from ernie.tasks.base import Example, Prediction, Result, Task
from ernie.tasks.fields import Fields
from ernie.tasks.intervals import Score, main_score, summed_by_group
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.whole_text import WholeTextTask

MISTAKES = 10
NO_HEADLINES = ("documents", "fields", "levels")  # metrics that the page shows elsewhere
BANDS = 5
BAND_DOCUMENTS = 10  # fewer than this, on average, say nothing


class Headline(NamedTuple):
    name: str
    value: float | None
    interval: Estimate | None = None


class Band(NamedTuple):
    shortest: int
    longest: int
    documents: int
    score: Estimate


class Mistake(NamedTuple):
    id: str | int
    tokens: int
    result: Result
    excerpts: list[Excerpt]  # one for each text


@dataclass(frozen=True)
class Split:
    name: str
    task: Task
    metrics: dict[str, Any]
    examples: Sequence[Example]
    lengths: np.ndarray  # [documents], in tokens
    results: Sequence[Result]  # empty if the documents have no labels
    explain: Callable[[list[Example]], Iterable[Prediction]]  # answers again, with `segments`
    comparison: Comparison | None = None
    answers: Sequence[Prediction] = ()
    groups: np.ndarray | None = None  # [documents], a number that dependent documents share
    unscored_share: float = 0.0  # of the training file is of a kind that these documents cannot speak for

    @classmethod
    def of(
        cls,
        name: str,
        task: Task,
        examples: Sequence[Example],
        answers: Sequence[Prediction],
        lengths: np.ndarray,
        explain: Callable[[list[Example]], Iterable[Prediction]],
        groups: np.ndarray | None = None,
        baseline: Baseline | FieldBaseline | None = None,
        unscored_share: float = 0.0,
        metrics: dict[str, Any] | None = None,
    ) -> "Split":
        """Judges the answers, and sets them beside the baselines."""
        labelled = bool(examples) and examples[0].label is not None
        metrics = metrics or {"documents": len(examples), **(task.metrics(examples, answers) if labelled else {})}
        results = list(map(task.judge, examples, answers)) if labelled else []
        comparison = None
        if labelled and isinstance(task, Fields) and isinstance(baseline, FieldBaseline):
            comparison = baseline.compare((task, answers), examples, groups)
        elif labelled and isinstance(task, WholeTextTask) and not isinstance(baseline, FieldBaseline):
            comparison = compare((task, answers), examples, baseline, groups)
        return cls(
            name, task, metrics, examples, lengths, results, explain, comparison, answers, groups, unscored_share
        )

    @cached_property
    def score(self) -> tuple[str, Score] | None:
        """The main metric with its interval. For tasks that label spans or tokens, it is the documents' mean score."""
        if not self.results:
            return None
        if isinstance(self.task, WholeTextTask | Fields) and self.answers:
            found = main_score(self.task, self.examples, self.answers, self.groups)
            low = (
                found.low * (1 - self.unscored_share) if self.task.label_names else found.low
            )  # those may all be missed
            return self.task.main_metric, found._replace(low=low)
        ones, name = np.ones(len(self.scores)), self.task.score_name
        by_group = summed_by_group(self.scores, self.groups) / summed_by_group(ones, self.groups)
        mean, (_, low, high) = float(self.scores.mean()), estimate(by_group)
        if name in self.metrics and not math.isclose(self.metrics[name] or 0, mean, abs_tol=1e-6):
            name += " per document"
        return name, Score(mean, min(low, mean), max(high, mean), len(ones), len(by_group))

    @cached_property
    def scores(self) -> np.ndarray:
        return np.array([result.score for result in self.results], np.float64)

    @cached_property
    def confusions(self) -> Confusions | None:
        return Confusions(self.task.classes, self.results) if self.task.classes and self.results else None

    @property
    def warning(self) -> str | None:
        collapse = self.confusions and self.confusions.collapse()
        return f"The {self.name} predictions have collapsed to one class: {collapse}" if collapse else None

    def decision_charts(self) -> list[Chart]:
        if not (isinstance(task := self.task, LabellingTask | Fields) and self.results):
            return []
        given = [one for pair in zip(self.examples, self.answers, strict=False) for one in task.decisions(*pair)]
        target = task.acceptance["precision"] if task.acceptance else None
        return decision_charts(Decisions(*np.array(given).T), target) if given else []

    def field_rows(self) -> list[FieldRow]:
        if not (isinstance(self.task, Fields) and self.results):
            return []
        return field_rows(self.task, self.examples, self.answers, self.metrics, self.comparison)

    def never_predicted(self) -> list[tuple[str, int]]:
        """The labels that documents have but no answer gives, with their documents, commonest first."""
        if not (isinstance(task := self.task, LabellingTask) and self.answers):
            return []
        given = {name for answer in self.answers for name in task.predicted(answer)}
        return Counter(
            name for one in self.examples for name in task.known_labels(one) if name not in given
        ).most_common()

    def headlines(self) -> list[Headline]:
        """The main metric first."""
        if not self.score:
            return []
        headlines = {name: Headline(name, value) for name, value in self.metrics.items() if name not in NO_HEADLINES}
        name, score = self.score
        headlines[name] = Headline(name, score.value, Estimate(*score[:3]))
        return sorted(headlines.values(), key=lambda one: (one.name != self.task.main_metric, one.interval is None))

    def bands(self) -> list[Band]:
        """Groups of about equal size, from the shortest documents to the longest."""
        count = min(BANDS, max(1, len(self.lengths) // BAND_DOCUMENTS))
        groups = np.searchsorted(np.quantile(self.lengths, np.arange(1, count) / count), self.lengths)
        members = [groups == group for group in np.unique(groups)]
        return [
            Band(int(self.lengths[own].min()), int(self.lengths[own].max()), int(own.sum()), estimate(self.scores[own]))
            for own in members
        ]

    @cached_property
    def wrong(self) -> list[int]:
        """The documents that are not wholly right; first those that are both furthest off and most confident."""
        results = self.results
        wrong = np.flatnonzero(self.scores < 1).tolist()
        return sorted(wrong, key=lambda at: (results[at].confidence * (results[at].score - 1), results[at].score))

    def mistakes(self) -> list[Mistake]:
        chosen = self.wrong[:MISTAKES]
        mistakes = []
        for index, answer in zip(chosen, self.explain([self.examples[index] for index in chosen]), strict=True):
            example = self.examples[index]
            texts = {"": example.text, "_b": example.text_b}
            marks = [passages[0] for passages in answer.get("evidence", {}).values() if len(answer["segments"]) > 1]
            excerpts = [excerpt_of(text, answer["segments"], suffix, marks) for suffix, text in texts.items() if text]
            mistakes.append(Mistake(example.id, int(self.lengths[index]), self.results[index], excerpts))
        return mistakes
