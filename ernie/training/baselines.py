"""Sets a run's model beside a constant answer and TF-IDF, on the documents that it was scored on."""

import logging

import numpy as np

from ernie.linear.baseline import MOST_LABELS, Baseline, most_documents, sample_within
from ernie.linear.comparison import Comparison, compare
from ernie.options import TrainOptions
from ernie.tasks import Task
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import Dataset
from ernie.training.evaluation import Evaluation
from ernie.training.loop import Run
from reader.corpus import Corpus

log = logging.getLogger(__name__)

# TF-IDF learns from a sample of so many tokens. It reads hundreds of times as fast as the encoder trains.
MOST_TOKENS, SHORT_RUN_TOKENS, TRIAL_TOKENS = 8_000_000, 2_000_000, 100_000
CHECKED_TOKENS, CHECKED_DOCUMENTS, LEAST_CHECKED = 100_000, 100, 5
LEAST_COST = 100  # in tokens: a short document costs the solver as much


def compare_with_baselines(
    task: Task, datasets: dict[str, Dataset], evaluations: dict[str, Evaluation], options: TrainOptions
) -> dict[str, Comparison]:
    """By stage. Empty for tasks that a bag of words cannot do."""
    scored = [stage for stage in evaluations if datasets[stage].labelled]
    if not (scored and isinstance(task, WholeTextTask)):
        return {}
    plain = task.untuned if isinstance(task, LabellingTask) else task
    baseline = _fit(plain, datasets["train"], options) if "train" in datasets else None
    return {stage: compare((task, evaluations[stage].answers), datasets[stage].examples, baseline) for stage in scored}


def check_on_training_set(run: Run, train: Dataset) -> None:
    """Without a dev set, this is the only sign of a run that has learnt nothing. On every rank."""
    task = run.model.spec.task
    rows = sample_within(train.corpus.lengths, min(CHECKED_TOKENS, len(train.corpus.tokens) / 4), CHECKED_DOCUMENTS)
    if not isinstance(task, WholeTextTask) or len(rows) < LEAST_CHECKED:
        return
    examples, corpus = [train.examples[row] for row in rows], Corpus.of_tokens(map(train.corpus.texts, rows))
    evaluation = run.evaluate(Dataset("train", examples, corpus, train.text_hashes[rows]))
    if compare((task, evaluation.answers), examples)["constant"]["lead"]["value"] <= 0:
        log.warning(
            "On %d of its own training documents, the model is no better than a constant answer. Lower "
            "--learning_rate or train longer, and give --dev_fraction 0.1 to measure it.", len(rows),
        )  # fmt: skip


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
