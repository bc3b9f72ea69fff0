"""What the commands do, as functions. Each takes the command's flags as keyword arguments."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from ernie.analysis.options import CheckOptions
from ernie.analysis.report import check_files
from ernie.automl.options import AutoOptions
from ernie.inference.blend_folder import load_model
from ernie.inference.embedding import check_vectors_output, load_embedder, write_vectors
from ernie.inference.export.exporter import export_model
from ernie.inference.predictor import BasePredictor
from ernie.inference.serving.options import ServeOptions
from ernie.inference.serving.server import serve_model
from ernie.inference.writers import check_output, write_answers
from ernie.models.loading import load_tokenizer_of
from ernie.options import (
    EmbedOptions,
    EvalOptions,
    ExportOptions,
    LoadOptions,
    ModelOptions,
    PredictOptions,
    TrainOptions,
)
from ernie.runtime import choose_device
from ernie.runtime.logs import progress_bar, show_progress
from ernie.tasks import Example
from ernie.tasks.spec import overrides_in
from ernie.training.preparation import settle
from tokenization import Tokenizer
from tokenization.errors import InputError

Item = TypeVar("Item")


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


def auto(**flags: Any) -> dict[str, Any]:
    """The best model that `time_limit` seconds allow. Returns what metrics.json holds."""
    show_progress()
    options = AutoOptions.parse(flags)
    from ernie.automl.run import run_auto  # SciPy's solvers are slow to import

    return run_auto(options)


def load(model: str | Path, **flags: Any) -> BasePredictor:
    """A trained model, ready for `.predict(texts)`."""
    return load_model(LoadOptions.parse({"model": model, **flags}))


def evaluate(**flags: Any) -> dict[str, Any]:
    """The metrics of a `model` on a labelled `input` file."""
    options = EvalOptions.parse(flags)
    predictor, examples = _open(options, labelled=True)
    task, known = predictor.task, list(examples)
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


def embed(**flags: Any) -> dict[str, Any]:
    """Write one vector for every row of `input` to the .npy file `output`."""
    options = EmbedOptions.parse(flags)
    output, path = check_vectors_output(options.output), _input_of(options)
    embedder = load_embedder(options)
    examples = embedder.predictor.read(path, options.read_options, False, options.max_eval_examples)
    documents, dimensions = write_vectors(_counted(embedder.stream(examples, options.batch_size)), output)
    return {"output": str(output), "documents": documents, "dimensions": dimensions}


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


def _input_of(options: EvalOptions) -> str:
    if not options.input:
        raise InputError("No file was chosen. Give --input.")
    if options.input != "-" and not Path(options.input).exists():
        raise InputError(f"--input {options.input}: no such file. Check the path.")
    return options.input


def _open(options: EvalOptions, labelled: bool) -> tuple[BasePredictor, Iterator[Example]]:
    path, predictor = _input_of(options), load_model(options)
    return predictor, predictor.read(path, options.read_options, labelled, options.max_eval_examples)


def _counted(answers: Iterator[Item], total: int | None = None) -> Iterator[Item]:
    with progress_bar("Answered", total, "documents") as advance:
        for answer in answers:
            advance(1)
            yield answer
