"""The flags of `ernie auto`."""

from dataclasses import dataclass, fields

from ernie.options import (
    ColumnOptions,
    FileOptions,
    LoadOptions,
    Options,
    SplitOptions,
    TaskOptions,
    TrainOptions,
    flag,
)
from ernie.options.common import PrecisionOptions
from ernie.options.training import DataOptions

SCOPE_RATE = 0.05
NO_CLASS = "none of these"


@dataclass(frozen=True)
class SearchSettings(Options):
    """Time and output"""

    time_limit: float = flag(
        600.0, "Seconds for everything but start-up, downloads and reading documents' files.", above=0
    )
    checkpoints: str = flag("checkpoints", "The folder for everything that the run writes.")
    overwrite: bool = flag(False, "Start afresh where that folder holds a run.")
    random_seed: int = flag(0, "Decides which documents are held out, and fine-tuning's draws.", least=0)


@dataclass(frozen=True, kw_only=True)
class NameOptions(Options):
    """Few labels, or none"""

    label_names: str | None = flag(
        None,
        "The classes: a table with `label` and optionally `description`, or one name a line. With it, `auto` needs no "
        "--train_set.",
    )
    unlabelled_set: str | None = flag(None, "Documents without labels, to learn from.")


@dataclass(frozen=True, kw_only=True)
class ScopeOptions(Options):
    """Out of scope"""

    out_of_scope_rate: float | None = flag(
        None,
        f"The share of familiar documents that may be marked out of scope; 0 is off. Default: {SCOPE_RATE}.",
        least=0,
        most=0.5,
    )
    out_of_scope_label: str | None = flag(
        None, f"The label of the training documents that belong to no class. Default: `{NO_CLASS}`, if any has it."
    )


@dataclass(frozen=True, kw_only=True)
class SpeedOptions(Options):
    """Speed of the answers"""

    min_speed: float | None = flag(
        None, "The stored model answers at least X documents like the training ones a second, on this machine.", above=0
    )


@dataclass(frozen=True)
class SearchPrecision(PrecisionOptions):
    """Precision of the search"""

    use_amp: bool | None = flag(None, "Mixed precision. Default: on a GPU, where the card and the model allow it.")
    amp_dtype: str | None = flag(  # type: ignore[assignment]
        None,
        "The half-precision type. Default: auto, the best that they allow; with --use_amp true, float16.",
        choices=("float16", "bfloat16", "auto"),
    )


@dataclass(frozen=True)
class SearchOptions(SpeedOptions, ScopeOptions, NameOptions, ColumnOptions, TrainOptions):
    """What a search reads: the flags of training, and those that only `auto` has."""


@dataclass(frozen=True)
class AutoOptions(
    SpeedOptions,
    ScopeOptions,
    NameOptions,
    ColumnOptions,
    SplitOptions,
    FileOptions,
    SearchPrecision,
    LoadOptions,
    TaskOptions,
    DataOptions,
    SearchSettings,
):
    @property
    def for_training(self) -> SearchOptions:
        flags = {one.name: getattr(self, one.name) for one in fields(self) if one.name != "time_limit"}
        flags["amp_dtype"] = self.amp_dtype or ("float16" if self.use_amp else "auto")
        return SearchOptions(**flags)
