"""The flags that commands share, each with its type, default, limits and help."""

from ernie.options.base import Options, flag, value_type
from ernie.options.common import (
    ColumnOptions,
    DeviceOptions,
    FileOptions,
    Int8Options,
    LoadOptions,
    ModelOptions,
    OcrOptions,
    SplitOptions,
)
from ernie.options.inference import EmbedOptions, EvalOptions, ExportOptions, PredictOptions
from ernie.options.training import IdleOptions, ScaleOptions, TaskOptions, TrainOptions

__all__ = [
    "ColumnOptions",
    "DeviceOptions",
    "EmbedOptions",
    "EvalOptions",
    "ExportOptions",
    "FileOptions",
    "IdleOptions",
    "Int8Options",
    "LoadOptions",
    "ModelOptions",
    "OcrOptions",
    "Options",
    "PredictOptions",
    "ScaleOptions",
    "SplitOptions",
    "TaskOptions",
    "TrainOptions",
    "flag",
    "value_type",
]
