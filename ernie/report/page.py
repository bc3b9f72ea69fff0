"""Fills a template. Everything that came from a user's files is escaped."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ernie.linear.comparison import NAMES, verdict
from ernie.report.charts import charts_of
from ernie.report.history import History
from ernie.report.split import Split
from reader.storage import atomic_file

_PART = re.compile(r".+?(?:[_/#.:|>]+(?=\w)|(?<=[a-z])(?=[A-Z])|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Report:
    model: str  # what the run started from
    main_metric: str
    history: History
    splits: list[Split]
    settings: dict[str, dict[str, Any]]  # by heading
    trial: bool = False  # --fast_dev_run
    candidates: Sequence[dict[str, Any]] = ()  # of `ernie auto`
    notes: Sequence[str] = ()
    classes: Sequence[dict[str, Any]] = ()  # what `ernie auto` made of the unlabelled documents


def write_report(report: Report, path: Path) -> None:
    charts = charts_of(report.history, report.main_metric)
    write_page("report.html", path, report=report, charts=charts, verdict=verdict, rivals=NAMES)


def write_page(template: str, path: Path, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("ernie.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=_number, thousands="{:,}".format, setting=_setting, clip=_clip, parts=_PART.findall
    )
    environment.filters.update(percent="{:.1%}".format, signed="{:+.3f}".format)
    page = environment.get_template(template).render(values)
    with atomic_file(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")  # a file's name can hold lone surrogates


def _number(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.3f}"


def _setting(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_setting, value[:8])) + (f" and {len(value) - 8:,} more" if len(value) > 8 else "")
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else _clip(value, 200)


def _clip(value: object, length: int) -> str:
    text = str(value)
    return text if len(text) <= length else text[: length - 1] + "…"
