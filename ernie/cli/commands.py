"""The `ernie` command: results on standard output, and a user's mistake as one message with status 2."""

import io
import json
import os
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import ernie
from ernie import launch
from ernie.analysis.options import CheckOptions, TextOptions
from ernie.analysis.printing import format_report
from ernie.automl.options import AutoOptions
from ernie.cli.flags import parse_flags
from ernie.curation.options import AuditOptions, SuggestOptions
from ernie.inference.serving.options import ServeOptions
from ernie.monitoring.options import ComparisonOptions, DriftOptions
from ernie.options import EmbedOptions, ExportOptions, Options, PredictOptions, TrainOptions
from ernie.reviewing.options import ReviewOptions
from ernie.runtime.logs import show_progress
from ernie.runtime.process import missing_package
from ernie.training.signals import Interrupted
from tokenization.errors import InputError, suggest


class Command(NamedTuple):
    summary: str
    options: type[Options]
    call: Callable[..., Any]
    files: str | None = None  # the help of its file names, if it takes any
    show: Callable[[Any, dict[str, Any]], str] | None = None  # its result under these flags, if not as JSON


def _serve(**flags: Any) -> None:
    """A second Ctrl-C ends the process here: an ordinary exit would wait for every thread that is still working."""
    try:
        ernie.serve(**flags)
    except KeyboardInterrupt:
        os._exit(130)


COMMANDS = {
    "check": Command(
        "Look at data before any training time is spent.",
        CheckOptions,
        ernie.check,
        files="The training file, then any dev and test files.",
        show=format_report,
    ),
    "text": Command("Write the text that is read from each document.", TextOptions, ernie.text),
    "audit": Command("Rank rows by how doubtful their label is.", AuditOptions, ernie.audit),
    "auto": Command("Find the best model that a time limit allows.", AutoOptions, ernie.auto),
    "train": Command("Fine-tune a model on whole documents, and evaluate it.", TrainOptions, ernie.train),
    "eval": Command("Score a model on a labelled file, alone or against another.", ComparisonOptions, ernie.evaluate),
    "predict": Command("Answer every row of a file, in order.", PredictOptions, ernie.predict),
    "suggest": Command("Choose the unlabelled rows most worth labelling.", SuggestOptions, ernie.suggest),
    "drift": Command("Tell whether new documents are unlike the training data.", DriftOptions, ernie.drift),
    "review": Command("Label and correct documents in a browser.", ReviewOptions, ernie.review),
    "embed": Command("Write one vector for each whole document.", EmbedOptions, ernie.embed),
    "export": Command("Write a model for ONNX Runtime or Paddle Inference.", ExportOptions, ernie.export),
    "serve": Command("Answer HTTP requests with a model.", ServeOptions, _serve),
}
# `launch` takes another program's command line and returns that program's status, so it is no Command.
SUMMARIES = {name: command.summary for name, command in COMMANDS.items()} | {"launch": launch.SUMMARY}
LEAN_COMMANDS = ("predict", "serve", "text")  # what the wheel beside an export can run; see docs/shipping.md


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # JSON is UTF-8 in any locale
    show_progress()
    try:
        status = _dispatch(*(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
        return status
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        print(f"error: {missing_package(error.name or str(error))}", file=sys.stderr)
        return 2
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return stop.exit_status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as after `| head`
        _drop_output()
        return 141
    except OSError as error:  # such as a full disk under standard output
        print(
            f"error: {error.filename or 'A file'}: {error.strerror or error}. Check the disk and its space.",
            file=sys.stderr,
        )
        _drop_output()
        return 2


def _drop_output() -> None:
    """Or Python would try to flush it again as it exits."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _dispatch(name: str = "--help", *arguments: str) -> int:
    if name in ("-h", "--help", "--version"):
        print(ernie.__version__ if name == "--version" else _overview())
        return 0
    if name == "launch":
        return launch.launch(arguments)
    if name not in COMMANDS:
        raise InputError(f"{name}: no such command. The commands are {', '.join(SUMMARIES)}.{suggest(name, SUMMARIES)}")
    command = COMMANDS[name]
    flags = parse_flags(name, command.summary, command.options, arguments, command.files)
    if name not in LEAN_COMMANDS and not find_spec("sklearn"):  # now, and not after every document has been read
        raise missing_package("scikit-learn")
    files = flags.pop("files", ()) if command.files else ()
    result = command.call(*files, **flags)
    if result is not None:
        print(command.show(result, flags) if command.show else json.dumps(result, ensure_ascii=False))
    return 0


def _overview() -> str:
    lines = [f"  {name:<9}{summary}" for name, summary in SUMMARIES.items()]
    return "\n".join(
        [
            "usage: ernie COMMAND [--FLAG VALUE]...",
            "",
            *lines,
            "",
            "`ernie COMMAND --help` lists a command's flags.",
        ]
    )
