"""The flags of `ernie check` and `ernie text`."""

from dataclasses import dataclass

from ernie.options import FileOptions, Options, SplitOptions, flag
from ernie.options.training import FIELD_TYPES


@dataclass(frozen=True)
class CheckSettings(Options):
    """Checking data"""

    model: str | None = flag(None, "Count tokens with this model's tokenizer. Default: estimate them.")
    vocab_path: str | None = flag(None, "Vocabulary for a model that has none.")
    baseline_tokens: int = flag(4_000_000, "The baseline samples a file with more tokens; 0 skips it.", least=0)
    json: bool = flag(False, "Print the report as JSON.")
    task: str | None = flag(None, "Read the files as training does for this task. Default: classification.")
    field_types: str | None = flag(None, FIELD_TYPES)


@dataclass(frozen=True)
class CheckOptions(SplitOptions, FileOptions, CheckSettings):
    pass


@dataclass(frozen=True)
class TextSettings(Options):
    """Showing texts"""

    input: str | None = flag(None, "A document, a folder or a data file; - is JSON Lines on standard input.")
    output: str = flag("-", "A .jsonl, .tsv, .csv or .xlsx file; - is JSON Lines on standard output.")
    max_eval_examples: int | None = flag(None, "Use the first N rows.", least=1)


@dataclass(frozen=True)
class TextOptions(FileOptions, TextSettings):
    pass
