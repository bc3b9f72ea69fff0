"""The flags of `ernie auto`."""

from dataclasses import dataclass, fields

from ernie.options import FileOptions, LoadOptions, Options, SplitOptions, TaskOptions, TrainOptions, flag
from ernie.options.training import DataOptions


@dataclass(frozen=True)
class SearchSettings(Options):
    """Time and output"""

    time_limit: float = flag(
        600.0, "Seconds for everything but start-up, downloads and reading documents' files.", above=0
    )
    checkpoints: str = flag("checkpoints", "The folder for everything that the run writes.")
    overwrite: bool = flag(False, "Start afresh where that folder holds a run.")
    random_seed: int = flag(0, "Decides which documents are held out, and fine-tuning's draws.", least=0)


@dataclass(frozen=True)
class AutoOptions(SplitOptions, FileOptions, LoadOptions, TaskOptions, DataOptions, SearchSettings):
    @property
    def for_training(self) -> TrainOptions:
        return TrainOptions(**{one.name: getattr(self, one.name) for one in fields(self) if one.name != "time_limit"})
