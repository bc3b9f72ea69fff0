"""What the commands do, as functions. Each takes the command's flags as keyword arguments."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ernie.checking.options import CheckOptions
from ernie.checking.report import check_files
from ernie.inference.export.exporter import export_model
from ernie.inference.predictor import Predictor, load_predictor
from ernie.inference.serving.options import ServeOptions
from ernie.inference.serving.server import serve_model
from ernie.inference.writers import check_output, write_answers
from ernie.logs import show_progress
from ernie.options import EvalOptions, ExportOptions, LoadOptions, PredictOptions, TrainOptions
from ernie.runtime import choose_device
from ernie.tasks import Answer, Example
from ernie.training.preparation import settle
from tokenization.errors import InputError


def check(*files: str | Path, **flags: Any) -> dict[str, Any]:
    """Counts, lengths, problems and a baseline for data files, the training file first."""
    return check_files(list(map(str, files)), CheckOptions.parse(flags))


def train(**flags: Any) -> dict[str, dict[str, Any]]:
    """Fine-tune and evaluate. Returns what metrics.json holds."""
    show_progress()
    options = settle(TrainOptions.parse(flags))
    device = choose_device(options.device, options.use_cuda, together=True)
    from ernie.training import session  # it imports Paddle, which had to be started first

    return session.train(options, device)


def load(model: str | Path, **flags: Any) -> Predictor:
    """A trained model, ready for `.predict(texts)`."""
    return load_predictor(LoadOptions.parse({"model": model, **flags}))


def evaluate(**flags: Any) -> dict[str, Any]:
    """The metrics of a `model` on a labelled `input` file."""
    options = EvalOptions.parse(flags)
    predictor, examples = _open(options, labelled=True)
    task, known = predictor.blueprint.task, list(examples)
    for example in known:  # a wrong label shows before any time is spent
        task.check(example)
    answers = list(_counted(predictor.stream(known, options.batch_size), len(known)))
    return {"documents": len(known), **task.metrics(known, answers)}


def predict(**flags: Any) -> None:
    """Write a `model`'s answer for every row of `input` to `output`."""
    options = PredictOptions.parse(flags)
    check_output(options.output)
    if (
        "-" not in (options.input, options.output)
        and Path(options.output).resolve() == Path(options.input or "").resolve()
    ):
        raise InputError(f"--output {options.output} would replace the input. Choose another name.")
    predictor, examples = _open(options, labelled=False)
    answers = predictor.stream(examples, options.batch_size, options.explain, options.top_k)
    write_answers(_counted(answers), options.output, ranked=bool(options.top_k))


def export(**flags: Any) -> dict[str, Any]:
    """Write a `model` as a self-contained `output` folder for ONNX Runtime or Paddle Inference, and check it."""
    return export_model(ExportOptions.parse(flags))


def serve(**flags: Any) -> None:
    """Answer HTTP requests with a `model`, until SIGTERM or Ctrl-C."""
    show_progress()
    serve_model(ServeOptions.parse(flags))


def _open(options: EvalOptions, labelled: bool) -> tuple[Predictor, Iterator[Example]]:
    if not options.input:
        raise InputError("No file was chosen. Give --input.")
    if options.input != "-" and not Path(options.input).exists():
        raise InputError(f"--input {options.input}: no such file. Check the path.")
    predictor = load_predictor(options)
    return predictor, predictor.read(options.input, options.read_options, labelled, options.max_eval_examples)


def _counted(answers: Iterator[Answer], total: int | None = None) -> Iterator[Answer]:
    yield from tqdm(answers, total=total, unit=" documents", delay=2, leave=False, disable=not sys.stderr.isatty())
