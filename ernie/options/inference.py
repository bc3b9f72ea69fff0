"""The flags of the commands that run a model."""

from dataclasses import dataclass

from ernie.options.base import Options, flag
from ernie.options.common import FileOptions, LoadOptions, ModelOptions


@dataclass(frozen=True)
class InputOptions(Options):
    """Input"""

    input: str | None = flag(None, "The file or folder to read; - is JSON Lines on standard input.")
    max_eval_examples: int | None = flag(None, "Use the first N rows.", least=1)
    batch_size: int | None = flag(
        None, "Documents read together. It changes no answer, but for an int8 export's rounding.", least=1
    )


@dataclass(frozen=True)
class EvalOptions(FileOptions, LoadOptions, InputOptions):
    pass


@dataclass(frozen=True)
class OutputOptions(Options):
    """Output"""

    output: str = flag("-", "A .jsonl, .tsv, .csv or .xlsx file; - is JSON Lines on standard output.")
    explain: bool = flag(False, "Add each predicted label's passages, and each segment's character range and score.")
    top_k: int | None = flag(None, "Keep only the N likeliest labels, likeliest first.", least=1)


@dataclass(frozen=True)
class ExportTarget(Options):
    """Export"""

    format: str = flag("onnx", "The runtime to export for.", choices=("onnx", "paddle"))
    output: str | None = flag(None, "The folder to write.")
    int8: bool = flag(False, "Quantize the linear layers (ONNX only): smaller and faster, and a little less exact.")
    overwrite: bool = flag(False, "Replace an export that is there.")


@dataclass(frozen=True)
class ExportOptions(ModelOptions, ExportTarget):
    pass


@dataclass(frozen=True)
class PredictOptions(EvalOptions, OutputOptions):
    pass


@dataclass(frozen=True)
class VectorsTarget(Options):
    """Vectors"""

    output: str | None = flag(None, "The .npy file to write: float32, one row for each document.")


@dataclass(frozen=True)
class EmbedOptions(EvalOptions, VectorsTarget):
    pass
