"""Gathers what report.html shows from a run that has been scored."""

import re
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ernie.inference.paddle_engine import PaddleEngine
from ernie.inference.predictor import Predictor
from ernie.report import Report, Split, read_history
from ernie.report.conclusion import conclude
from ernie.runtime.logs import silenced
from ernie.tasks import Example, Prediction
from ernie.training.baselines import baseline_for
from ernie.training.datasets import Dataset
from ernie.training.evaluation import Evaluation
from ernie.training.hyperparameters import learning_settings
from ernie.training.loop import Run, global_batch


def report_on(run: Run, datasets: dict[str, Dataset], evaluations: dict[str, Evaluation]) -> dict[str, Any]:
    """Returns what metrics.json holds. For rank 0 alone, with the model that was scored."""
    task, splits = run.model.spec.task, []
    baseline = baseline_for(task, datasets, run.options)
    for stage, evaluation in evaluations.items():
        own, explain = datasets[stage], partial(_explain, run)
        splits.append(
            Split.of(
                stage,
                task,
                own.examples,
                evaluation.answers,
                own.corpus.lengths,
                explain,
                own.groups,
                baseline,
                metrics=evaluation.metrics,
            )
        )
    source = run.options.weights_source
    report = Report(
        _without_folders(source) if source else "random weights",
        run.model.spec.task.main_metric,
        read_history(run.store.events),
        splits,
        _settings(run, datasets),
        run.options.fast_dev_run,
    )
    with run.store.writing(run.store.path / "report.html"):
        return conclude(report, task, run.store.path)


def _explain(run: Run, examples: list[Example]) -> list[Prediction]:
    predictor = Predictor(run.model.spec, PaddleEngine(run.model, run.options.max_batch_tokens))
    with silenced("ernie.inference"):  # the run has said how much text is left unread
        return list(predictor.stream(examples, explain=True))


def _settings(run: Run, datasets: dict[str, Dataset]) -> dict[str, dict[str, Any]]:
    options, spec = run.options, run.model.spec
    settings: dict[str, dict[str, Any]] = {
        "Data": {
            stage: f"{len(dataset):,} documents, {len(dataset.corpus.tokens):,} tokens"
            for stage, dataset in datasets.items()
        },
        "Task": spec.task.shown_settings(),
        "Reading": asdict(spec.reading),
    }
    if "train" in datasets:
        settings["Learning"] = {
            "global batch": global_batch(options, run.hyperparameters, run.world),
            "ranks": run.world.size,
            **learning_settings(options, run.hyperparameters),
        }
    return settings | {"Encoder": asdict(spec.config)}


def _without_folders(source: str) -> str:
    """A hub id stays whole; of a path, only the last part is shown."""
    return source if re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) else Path(source).resolve().name
