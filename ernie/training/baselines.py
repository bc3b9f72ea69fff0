"""Sets a run's model beside a constant answer and TF-IDF, on the documents that it was scored on."""

import logging

import numpy as np

from ernie.linear.baseline import MOST_LABELS, Baseline, most_documents, sample_within
from ernie.linear.comparison import Comparison, compare
from ernie.options import TrainOptions
from ernie.tasks import Task
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import Dataset
from ernie.training.evaluation import Evaluation

log = logging.getLogger(__name__)

# TF-IDF learns from a sample of so many tokens. It reads hundreds of times as fast as the encoder trains.
MOST_TOKENS, SHORT_RUN_TOKENS, TRIAL_TOKENS = 8_000_000, 2_000_000, 100_000
LEAST_COST = 100  # in tokens: a short document costs the solver as much


def compare_with_baselines(
    task: Task, datasets: dict[str, Dataset], evaluations: dict[str, Evaluation], options: TrainOptions
) -> dict[str, Comparison]:
    """By stage. Empty for tasks that a bag of words cannot do."""
    scored = [stage for stage in evaluations if datasets[stage].labelled]
    if not (scored and isinstance(task, WholeTextTask)):
        return {}
    baseline = _fit(task, datasets["train"], options) if "train" in datasets else None
    return {stage: compare((task, evaluations[stage].answers), datasets[stage].examples, baseline) for stage in scored}


def _fit(task: WholeTextTask, train: Dataset, options: TrainOptions) -> Baseline | None:
    budget = SHORT_RUN_TOKENS if options.max_steps or options.max_seconds else MOST_TOKENS
    budget = TRIAL_TOKENS if options.fast_dev_run else budget
    distinct = np.sort(np.unique(train.text_hashes, return_index=True)[1])
    costs = np.maximum(train.corpus.lengths[distinct], LEAST_COST)
    chosen = distinct[sample_within(costs, budget, most_documents(task))]
    if len(task.label_names) > MOST_LABELS or len(chosen) < 2:
        log.info("No TF-IDF baseline: it takes at most %d labels, and needs two documents in its sample.", MOST_LABELS)
        return None
    if len(chosen) < len(distinct):
        log.info("TF-IDF learns from a random %s of the %s documents.", f"{len(chosen):,}", f"{len(distinct):,}")
    return Baseline.fit(task, train.with_texts(chosen))
