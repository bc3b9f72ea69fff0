"""The flags of `ernie review`."""

from dataclasses import dataclass
from pathlib import Path

from ernie.options import DeviceOptions, FileOptions, LoadOptions, Options, flag

NO_ENCODER = "none"


@dataclass(frozen=True)
class ReviewSettings(Options):
    """Reviewing"""

    input: str | None = flag(None, "The file or folder of documents, with or without labels. It is only read.")
    output: str | None = flag(None, "The .jsonl, .csv or .tsv file of decisions. The review continues where it exists.")
    model: str | None = flag(None, "A trained model, whose answers are the first proposals.")
    label_names: str | None = flag(
        None, "The classes (as for `auto`) or the fields, where no model or label names them."
    )
    task: str | None = flag(
        None,
        "Default: the model's, else classification.",
        choices=("classification", "multi_label", "fields"),
    )
    hierarchy_separator: str | None = flag(
        None, "Labels are paths, with this between their levels. Default: the model's."
    )
    encoder: str | None = flag(
        None,
        f"The encoder that learns from the decisions; with {NO_ENCODER}, proposals come from words. Default: `auto`'s.",
    )
    port: int = flag(8001, "The port on loopback; 0 takes any free one.", least=0, most=65535)
    random_seed: int = flag(0, "Decides which documents are kept for scoring.", least=0)


@dataclass(frozen=True)
class TrainButton(Options):
    """The page's Train button, which runs `ernie auto`"""

    checkpoints: str | None = flag(None, "The folder of its run, which each press replaces. Default: OUTPUT-model.")
    time_limit: float = flag(300.0, "Its seconds.", above=0)
    target_precision: float | None = flag(None, "Its precision target. Default: the model's.", above=0, below=1)


@dataclass(frozen=True)
class ReviewOptions(FileOptions, DeviceOptions, TrainButton, ReviewSettings):
    @property
    def scratch(self) -> Path:
        """The folder for all but the decisions: the token, the skipped documents, and the jobs' files."""
        output = Path(str(self.output))
        return output.with_name(f".{output.name}.review")

    @property
    def run_folder(self) -> Path:
        output = Path(str(self.output))
        return Path(self.checkpoints or output.with_name(f"{output.stem}-model"))

    def for_loading(self, model: str | Path | None) -> LoadOptions:
        return LoadOptions(
            model=str(model), device=self.device, use_cuda=self.use_cuda, max_batch_tokens=self.max_batch_tokens
        )
