"""The end of a run of `train` or `auto`: the report, each score with its interval, and the verdict."""

import logging
from pathlib import Path
from typing import Any

from ernie.linear.comparison import announce
from ernie.report.page import Report, write_report
from ernie.report.split import Split
from ernie.tasks import Task

log = logging.getLogger(__name__)


def conclude(report: Report, task: Task, folder: Path) -> dict[str, Any]:
    """Writes report.html, and returns what metrics.json holds."""
    write_report(report, path := folder / "report.html")
    log.info("The report is in %s.", path)
    task.announce_acceptance()
    intervals, target = {}, (getattr(task, "acceptance", None) or {}).get("precision", 0)
    for split in report.splits:
        if split.warning:
            log.warning("%s", split.warning)
        if split.score and not report.trial:
            name, score = split.score
            log.info("%s: %s %s.", split.name, name, score)
            intervals[split.name] = {"metric": name, "low": score.low, "high": score.high, "groups": score.groups}
        _warn_of_missed_target(split, target)
        if split.comparison and not report.trial:
            announce(split.name, split.comparison, searched=bool(report.candidates))
    metrics: dict[str, Any] = {split.name: split.metrics for split in report.splits}
    comparisons = {split.name: split.comparison for split in report.splits if split.comparison}
    return metrics | {key: own for key, own in (("baselines", comparisons), ("intervals", intervals)) if own}


def _warn_of_missed_target(split: Split, target: float) -> None:
    whole = split.metrics.get("accepted_precision", 1)
    found = {split.name: whole}
    for one in split.metrics.get("levels", ()):
        if (precision := one.get("accepted_precision", 1)) != whole:  # the deepest level often has the same answers
            found[f"{split.name}, level {one['level']}"] = precision
    for where, precision in found.items():
        if precision < target:
            log.warning(
                "%s: the accepted answers' precision is %.3f, which is under the target of %g. Unless these documents "
                "are few, they are unlike the ones that chose the threshold.", where, precision, target,
            )  # fmt: skip
