"""What the commands do, as functions. Each takes the command's flags as keyword arguments."""

import logging
from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ernie.analysis.options import CheckOptions, TextOptions
from ernie.analysis.report import check_files
from ernie.analysis.texts import write_texts
from ernie.automl.options import AutoOptions
from ernie.bulk import Ranks
from ernie.curation.options import AuditOptions, SuggestOptions
from ernie.inference.blend_folder import load_model
from ernie.inference.embedding import check_vectors_output, load_embedder, write_vectors
from ernie.inference.export.exporter import export_model
from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.options import ServeOptions
from ernie.inference.serving.server import serve_model
from ernie.inference.writers import check_output, write_answers
from ernie.models.loading import load_tokenizer_of
from ernie.monitoring.options import ComparisonOptions, DriftOptions, check_report
from ernie.options import (
    EmbedOptions,
    EvalOptions,
    ExportOptions,
    LoadOptions,
    ModelOptions,
    PredictOptions,
    TrainOptions,
)
from ernie.reviewing.options import ReviewOptions
from ernie.runtime import choose_device
from ernie.runtime.logs import counted, show_progress, showing_progress
from ernie.tasks import Example, Prediction
from ernie.tasks.fields import Fields
from ernie.tasks.intervals import main_score
from ernie.tasks.spec import overrides_in
from ernie.tasks.whole_text import WholeTextTask
from ernie.training.datasets import warn_of_one_class
from ernie.training.preparation import settle
from reader.documents.session import keeping_texts
from reader.frames import takes_frames
from tokenization import Tokenizer
from tokenization.errors import InputError

log = logging.getLogger(__name__)


def check(*files: str | Path, **flags: Any) -> dict[str, Any]:
    """Counts, lengths, problems and a baseline for data files, the training file first."""
    return check_files(list(map(str, files)), CheckOptions.parse(flags))


@takes_frames
def text(**flags: Any) -> None:
    """Write the text that a model would read for every document of `input` to `output`."""
    options = TextOptions.parse(flags)
    write_texts(_input_of(options), options)


@takes_frames
@showing_progress()
@keeping_texts()
def train(**flags: Any) -> dict[str, dict[str, Any]]:
    """Fine-tune and evaluate. Returns what metrics.json holds."""
    options = settle(TrainOptions.parse(flags))
    device = choose_device(options.device, options.use_cuda, together=True)
    from ernie.training import session  # it imports Paddle, which had to be started first

    return session.train(options, device)


@takes_frames
@showing_progress()
@keeping_texts()
def auto(**flags: Any) -> dict[str, Any]:
    """The best model that `time_limit` seconds allow. Returns what metrics.json holds."""
    options = AutoOptions.parse(flags)
    from ernie.automl.run import run_auto  # SciPy's solvers are slow to import

    return run_auto(options)


@takes_frames
@showing_progress()
@keeping_texts()
def audit(**flags: Any) -> dict[str, Any] | None:
    """Write every row of `train_set` to `output`, the most doubtful label first. Returns counts."""
    options = AuditOptions.parse(flags)
    from ernie.curation.audit import audit_labels  # SciPy's solvers are slow to import

    summary = audit_labels(options)
    return None if options.output == "-" else summary


@takes_frames
def suggest(**flags: Any) -> None:
    """Write the `count` rows of `input` that a `model` would gain most from, for labelling, to `output`."""
    options = SuggestOptions.parse(flags)
    from ernie.curation.suggest import suggest_rows  # scikit-learn is slow to import

    suggest_rows(options, _input_of(options))


def load(model: str | Path, **flags: Any) -> BasePredictor:
    """A trained model, ready for `.predict(texts)`."""
    return load_model(LoadOptions.parse({"model": model, **flags}))


@takes_frames
def evaluate(**flags: Any) -> dict[str, Any]:
    """The metrics of a `model` on a labelled `input` file, and its lead over the model that it is scored `against`."""
    options = ComparisonOptions.parse(flags)
    if options.report and not options.against:
        raise InputError("--report: the page compares two models. Give the other with --against, or leave this out.")
    ranks = Ranks(options)
    ranks.on_leader(lambda: check_report(options.report, options.input))
    predictor, examples = _open(options := ranks.agreed(options), labelled=True)
    task, known, groups = predictor.task, list(examples), None
    task.check_scored(str(options.input), known)  # a wrong label shows before any time is spent
    warn_of_one_class(str(options.input), known)
    if options.against:
        from ernie.monitoring.against import compare_models, open_rival  # SciPy's solvers are slow to import

        rival = open_rival(predictor, known, options)

    def answers_of(model: BasePredictor, rows: list[Example]) -> list[Prediction]:
        found = ranks.share(partial(model.stream, batch_size=options.batch_size), rows)
        return [model.task.abridged(*pair) for pair in zip(rows, counted(found, len(rows)), strict=True)]

    answers = answers_of(predictor, known)
    if isinstance(task, WholeTextTask | Fields):
        from ernie.linear.comparison import compare, verdict  # SciPy's solvers are slow to import
        from ernie.splits.rows import duplicates_among

        groups = duplicates_among(type(task), known)
        log.info("%s %s.", task.main_metric, main_score(task, known, answers, groups))
        if (
            isinstance(task, WholeTextTask)
            and (conclusion := verdict(compare((task, answers), known, None, groups))).warns
        ):
            log.warning("%s", conclusion.text)
    metrics = {"documents": len(known), **task.metrics(known, answers)}
    if options.against:
        from ernie.monitoring.pages import announce_comparison

        found = compare_models(task, known, answers, rival, answers_of(rival.model, rival.examples), groups)
        metrics["against"] = found.result
        ranks.on_leader(lambda: announce_comparison(found, options))
    return metrics


@takes_frames
def drift(**flags: Any) -> dict[str, Any]:
    """Whether the documents of `input` are unlike those that a `model` learnt from, and how. It needs no labels."""
    options = DriftOptions.parse(flags)
    check_report(options.report, options.input)
    from ernie.monitoring.drift import find_drift  # scikit-learn is slow to import
    from ernie.monitoring.pages import announce_drift

    found = find_drift(*_open(options, labelled=False), options)
    announce_drift(found, options)
    return found.result


@takes_frames
def predict(**flags: Any) -> None:
    """Write a `model`'s answer for every row of `input` to `output`."""
    options = PredictOptions.parse(flags)
    ranks = Ranks(options)
    ranks.on_leader(lambda: check_output(options.output, options.input))
    predictor, examples = _open(ranks.agreed(options), labelled=False)
    work = partial(predictor.stream, batch_size=options.batch_size, explain=options.explain, top_k=options.top_k)
    answers = counted(ranks.share(work, examples))
    if ranks.leads:
        write_answers(answers, options.output, bool(options.top_k), predictor.task.table_row)
    else:
        deque(answers, 0)


@takes_frames
def embed(**flags: Any) -> dict[str, Any] | None:
    """Write one vector for every row of `input` to the .npy file `output`. Rank 0 returns its shape."""
    options = EmbedOptions.parse(flags)
    ranks = Ranks(options)
    output, path = ranks.on_leader(lambda: str(check_vectors_output(options.output))), _input_of(options)
    embedder = load_embedder(ranks.agreed(options))
    examples = embedder.predictor.read(path, options.read_options, False, options.max_eval_examples)
    rows = ranks.share(lambda some: map(np.ndarray.tolist, embedder.stream(some, options.batch_size)), examples)
    if not ranks.leads:
        deque(rows, 0)
        return None
    documents, dimensions = write_vectors(map(np.array, counted(rows)), Path(output))
    return {"output": output, "documents": documents, "dimensions": dimensions}


def load_tokenizer(model: str | Path, **flags: Any) -> Tokenizer:
    """The tokenizer of whatever --model takes."""
    options = ModelOptions.parse({"model": model, **flags})
    return load_tokenizer_of(model, overrides_in(options))


def export(**flags: Any) -> dict[str, Any]:
    """Write a `model` as a self-contained `output` folder for ONNX Runtime or Paddle Inference, and check it."""
    return export_model(ExportOptions.parse(flags))


def serve(**flags: Any) -> None:
    """Answer HTTP requests with a `model`, until SIGTERM or Ctrl-C."""
    show_progress()
    serve_model(ServeOptions.parse(flags))


@showing_progress()
def review(**flags: Any) -> None:
    """Serve a page on which a person labels and corrects `input`, until SIGTERM or Ctrl-C. Decisions go to `output`."""
    options = ReviewOptions.parse(flags)
    _input_of(options)
    from ernie.reviewing.server import serve_review

    serve_review(options)


def _input_of(options: ReviewOptions | EvalOptions | TextOptions) -> str:
    if not options.input:
        raise InputError("No file was chosen. Give --input.")
    if options.input != "-" and not Path(options.input).exists():
        raise InputError(f"--input {options.input}: no such file. Check the path.")
    return options.input


def _open(options: EvalOptions, labelled: bool) -> tuple[BasePredictor, Iterator[Example]]:
    path, predictor = _input_of(options), load_model(options)
    return predictor, predictor.read(path, options.read_options, labelled, options.max_eval_examples)
