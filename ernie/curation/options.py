"""The flags of `ernie audit` and `ernie suggest`."""

from dataclasses import KW_ONLY, dataclass, fields

from ernie.automl.options import SearchOptions
from ernie.options import EvalOptions, FileOptions, LoadOptions, Options, SplitOptions, TrainOptions, flag
from ernie.options.training import FIELD_TYPES

FIRST_DAY_SECONDS = 120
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
    _: KW_ONLY  # so that the fields of subclasses keep their positions
    label_names: str | None = flag(
        None, "The classes, as for `auto`, where there is no model yet. --model is then an encoder."
    )
    task: str | None = flag(None, "With --label_names: multi_label, if a document can have several.")
    time_limit: float | None = flag(
        None,
        f"With --label_names: seconds to learn from the names and the rows. Default: {FIRST_DAY_SECONDS}.",
        above=0,
    )


@dataclass(frozen=True)
class SuggestOptions(EvalOptions, SuggestSettings):
    @property
    def for_training(self) -> SearchOptions:
        names = {one.name for one in fields(self)} & {one.name for one in fields(SearchOptions)} - {"batch_size"}
        return SearchOptions(**{name: getattr(self, name) for name in names})
