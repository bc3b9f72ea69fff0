"""Sets a run's model beside a constant answer and TF-IDF, on the documents that it was scored on."""

import logging

import numpy as np

from ernie.linear.baseline import MAX_LABELS, Baseline, most_documents, sample_within
from ernie.linear.comparison import compare
from ernie.linear.fields.baseline import FieldBaseline
from ernie.options import TrainOptions
from ernie.tasks import Task
from ernie.tasks.fields import Fields
from ernie.tasks.labelling import LabellingTask
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import Dataset
from ernie.training.loop import Run
from reader.corpus import Corpus

log = logging.getLogger(__name__)

# TF-IDF learns from a sample of so many tokens. It reads hundreds of times as fast as the encoder trains.
MAX_TOKENS, SHORT_RUN_TOKENS, TRIAL_TOKENS = 8_000_000, 2_000_000, 100_000
CHECKED_TOKENS, CHECKED_DOCUMENTS, MIN_CHECKED = 100_000, 100, 5
MIN_COST = 100  # in tokens: a short document costs the solver as much


def baseline_for(task: Task, datasets: dict[str, Dataset], options: TrainOptions) -> Baseline | FieldBaseline | None:
    """None for tasks that a bag of words cannot do, and where nothing is trained or nothing is scored."""
    scored = any(dataset.labelled for stage, dataset in datasets.items() if stage != "train")
    if scored and "train" in datasets and isinstance(task, Fields):
        return FieldBaseline.fit(task, datasets["train"].examples)
    if not (scored and "train" in datasets and isinstance(task, WholeTextTask)):
        return None
    return _fit(task.untuned if isinstance(task, LabellingTask) else task, datasets["train"], options)


def check_on_training_set(run: Run, train: Dataset) -> None:
    """Without a dev set, this is the only sign of a run that has learnt nothing. On every rank."""
    task = run.model.spec.task
    rows = sample_within(train.corpus.lengths, min(CHECKED_TOKENS, len(train.corpus.tokens) / 4), CHECKED_DOCUMENTS)
    if not isinstance(task, WholeTextTask) or len(rows) < MIN_CHECKED:
        return
    examples, corpus = [train.examples[row] for row in rows], Corpus.of_tokens(map(train.corpus.texts, rows))
    evaluation = run.evaluate(Dataset("train", examples, corpus, train.text_hashes[rows]))
    if compare((task, evaluation.answers), examples)["constant"]["lead"]["value"] <= 0:
        log.warning(
            "On %d of its own training documents, the model is no better than a constant answer. Lower "
            "--learning_rate or train longer, and give --dev_fraction 0.1 to measure it.", len(rows),
        )  # fmt: skip


def _fit(task: WholeTextTask, train: Dataset, options: TrainOptions) -> Baseline | None:
    budget = SHORT_RUN_TOKENS if options.max_steps or options.max_seconds else MAX_TOKENS
    budget = TRIAL_TOKENS if options.fast_dev_run else budget
    distinct = np.sort(np.unique(train.text_hashes, return_index=True)[1])
    costs = np.maximum(train.corpus.lengths[distinct], MIN_COST)
    chosen = distinct[sample_within(costs, budget, most_documents(task))]
    if len(task.label_names) > MAX_LABELS or len(chosen) < 2:
        log.info("No TF-IDF baseline: it takes at most %d labels, and needs two documents in its sample.", MAX_LABELS)
        return None
    if len(chosen) < len(distinct):
        log.info("TF-IDF learns from a random %s of the %s documents.", f"{len(chosen):,}", f"{len(distinct):,}")
    return Baseline.fit(task, train.with_texts(chosen))
