"""The flags of `ernie drift`, and those that `ernie eval` has for comparing two models."""

from dataclasses import dataclass
from pathlib import Path

from ernie.options import EvalOptions, Options, flag
from reader.storage import check_writable
from tokenization.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ComparisonSettings(Options):
    """Comparing two models"""

    against: str | None = flag(None, "Another model, such as the one in use, to score on the same documents.")
    report: str | None = flag(None, "An .html file to write the comparison to.")


@dataclass(frozen=True)
class ComparisonOptions(EvalOptions, ComparisonSettings):
    pass


@dataclass(frozen=True, kw_only=True)
class DriftSettings(Options):
    """Drift"""

    report: str | None = flag(None, "An .html file to write the findings to. It quotes some of the documents.")


@dataclass(frozen=True)
class DriftOptions(EvalOptions, DriftSettings):
    pass


def check_report(report: str | None, source: str | None) -> None:
    """Before any time is spent. `source` is --input."""
    if report is None:
        return
    path = Path(report)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"--report {report}: use a file name that ends in .html.")
    if source and Path(source).resolve() == path.resolve():
        raise InputError(f"--report {report} would replace the input. Choose another name.")
    if source and Path(source).resolve() in path.resolve().parents:
        raise InputError(f"--report {report} would become one of the documents of --input. Choose another folder.")
    check_writable(path.parent, "--report")
