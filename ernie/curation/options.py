"""The flags of `ernie audit` and `ernie suggest`."""

from dataclasses import dataclass, fields

from ernie.options import EvalOptions, FileOptions, LoadOptions, Options, SplitOptions, TrainOptions, flag
from ernie.options.training import FIELD_TYPES

OUTPUT = "A .jsonl, .tsv, .csv or .xlsx file; - is JSON Lines on standard output."


@dataclass(frozen=True)
class AuditSettings(Options):
    """Auditing labels"""

    train_set: str | None = flag(None, "The labelled file. It is only read.")
    output: str = flag("-", OUTPUT)
    task: str | None = flag(None, "classification, multi_label, regression or fields. Default: as the labels look.")
    field_types: str | None = flag(None, FIELD_TYPES)
    max_train_examples: int | None = flag(None, "Use the first N rows.", least=1)
    time_limit: float = flag(300.0, "Seconds to aim for. The encoder reads as much as they allow.", above=0)


@dataclass(frozen=True)
class AuditOptions(SplitOptions, FileOptions, LoadOptions, AuditSettings):
    @property
    def for_training(self) -> TrainOptions:
        names = {one.name for one in fields(self)} - {"output", "time_limit"}
        return TrainOptions(**{name: getattr(self, name) for name in names})


@dataclass(frozen=True)
class SuggestSettings(Options):
    """Choosing rows to label"""

    count: int = flag(100, "How many rows to choose.", least=1)
    output: str = flag("-", OUTPUT)
    train_set: str | None = flag(None, "Rows that have labels already. Their near-duplicates are passed over.")


@dataclass(frozen=True)
class SuggestOptions(EvalOptions, SuggestSettings):
    pass
