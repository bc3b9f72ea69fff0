"""Gathers what report.html shows from a run that has been scored."""

import logging
import re
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ernie.inference.paddle_engine import PaddleEngine
from ernie.inference.predictor import Predictor
from ernie.linear.comparison import Comparison
from ernie.report import Report, Split, read_history, write_report
from ernie.runtime.logs import silenced
from ernie.tasks import Example, Prediction
from ernie.training.datasets import Dataset
from ernie.training.evaluation import Evaluation
from ernie.training.hyperparameters import learning_settings
from ernie.training.loop import Run, global_batch

log = logging.getLogger(__name__)


def report_on(
    run: Run, datasets: dict[str, Dataset], evaluations: dict[str, Evaluation], comparisons: dict[str, Comparison]
) -> None:
    """Write the report, and log its warnings. For rank 0 alone, with the model that was scored."""
    splits = [
        _split(run, datasets[stage], evaluation, comparisons.get(stage)) for stage, evaluation in evaluations.items()
    ]
    source = run.options.weights_source
    report = Report(
        _without_folders(source) if source else "random weights",
        run.model.spec.task.main_metric,
        read_history(run.folder.events),
        splits,
        _settings(run, datasets),
        run.options.fast_dev_run,
    )
    path = run.folder.path / "report.html"
    with run.folder.writing(path):
        write_report(report, path)
    for split in splits:
        if split.warning:
            log.warning("%s", split.warning)
    log.info("The report is in %s.", path)


def _split(run: Run, dataset: Dataset, evaluation: Evaluation, comparison: Comparison | None) -> Split:
    task, examples = run.model.spec.task, dataset.examples
    results = list(map(task.judge, examples, evaluation.answers)) if dataset.labelled else []
    explain = partial(_explain, run)
    return Split(
        dataset.name,
        task,
        evaluation.metrics,
        examples,
        dataset.corpus.lengths,
        results,
        explain,
        comparison,
        evaluation.answers,
    )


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
        "Task": spec.task.settings(),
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
