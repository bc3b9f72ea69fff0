"""From the trials' results to the tables in docs/results.md."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from benchmarks.common import say
from benchmarks.quality_grid import Study
from benchmarks.quality_results import Result, Score
from ernie.report.intervals import Z

WAYS = {"mean": "Mean", "length": "Weighted by length", "attention": "Learned attention"}


def paired_difference(hits: np.ndarray, reference: np.ndarray) -> tuple[float, float, float]:
    """The gain in points on the same documents, with its 95% interval."""
    gains = 100 * (hits - reference)
    radius = Z * gains.std(ddof=1) / np.sqrt(len(gains))
    return gains.mean(), gains.mean() - radius, gains.mean() + radius


def tables_of(study: Study, results: list[list[Result]]) -> dict[str, str]:
    """By their names on the page. `results` holds each trial's finished seeds."""
    rows = {trial.title: (seeds, None) for trial, seeds in zip(study.trials, results, strict=True) if seeds}
    tables = {study.name: _table(rows)} if rows else {}
    whole = [
        result
        for trial, seeds in zip(study.trials, results, strict=True)
        for result in seeds
        if result["dev"].keys() == WAYS.keys() and "max_segments" not in (trial.flags or {})
    ]
    if len(whole) > 1:
        tables[f"{study.name} combining"] = _table({title: (whole, way) for way, title in WAYS.items()})
    return tables


def write_tables(page: Path, tables: dict[str, str]) -> None:
    text = page.read_text()
    for name, table in tables.items():
        if f"<!-- {name} -->" not in text:
            say(f"{page} has no <!-- {name} --> to put that table under.")
        text = re.sub(rf"(<!-- {name} -->\n).*?(<!-- end -->)", rf"\1\n{table}\n\n\2", text, flags=re.DOTALL)
    page.write_text(text)


def _table(rows: Mapping[str, tuple[list[Result], str | None]]) -> str:
    """Each row is the mean of its runs, and is compared with the first on the last split."""
    splits = list(next(iter(rows.values()))[0][0])
    lines = [
        ["", "Runs", "Dev AUC", *(f"{split.title()} accuracy" for split in splits), "Against the first row, in points"]
    ]
    lines.append(["---"] * len(lines[0]))
    reference = None
    for title, (runs, way) in rows.items():
        auc = np.mean([_score(run, "dev", way).auc for run in runs])
        hits = [np.mean([_score(run, split, way).hits for run in runs], axis=0) for split in splits]
        if reference is None:
            reference, gain = hits[-1], ""
        else:
            gain = "{:+.1f} ({:+.1f} to {:+.1f})".format(*paired_difference(hits[-1], reference))
        lines.append([title, str(len(runs)), f"{auc:.3f}", *(f"{one.mean():.4f}" for one in hits), gain])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _score(run: Result, split: str, way: str | None) -> Score:
    return run[split][way or next(iter(run[split]))]
