"""Where the lines and ticks of a chart go, in the units of its SVG."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ernie.report.decisions import Decisions
from ernie.report.history import History, Point

LEFT, RIGHT, TOP, BOTTOM = 52, 312, 8, 148
MAX_POINTS = 200


class Chart(NamedTuple):
    title: str
    lines: dict[str, list[Point]]  # by "train" or "dev"
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    best: float | None  # the x of the best model's step
    frame: tuple[int, int, int, int] = (LEFT, RIGHT, TOP, BOTTOM)
    x_name: str = "step"
    guide: tuple[Point, Point] | None = None  # a dashed line to compare with


def decision_charts(decisions: Decisions, target: float | None) -> list[Chart]:
    curve = decisions.precision_by_coverage()
    lowest = min(0.9, target or 1, *(precision for _, precision in curve))
    title, aim = f"Calibration (error {decisions.calibration_error():.3f})", target and ((0.0, target), (1.0, target))
    return [
        _share_chart(title, "confidence", decisions.calibration(), 0, ((0, 0), (1, 1))),
        _share_chart("Precision against coverage", "share accepted", curve, lowest, aim or None),
    ]


def _share_chart(title: str, x_name: str, points: list[Point], low: float, guide: tuple[Point, Point] | None) -> Chart:
    levels = _round_numbers(low, 1)
    x, y = _scale(0, 1, LEFT, RIGHT), _scale(levels[0], levels[-1], BOTTOM, TOP)
    ends = guide and ((x(guide[0][0]), y(guide[0][1])), (x(guide[1][0]), y(guide[1][1])))
    x_ticks, y_ticks = [(x(n / 4), f"{n / 4:g}") for n in range(5)], [(y(level), f"{level:.5g}") for level in levels]
    return Chart(title, {"train": [(x(a), y(b)) for a, b in points]}, x_ticks, y_ticks, None, x_name=x_name, guide=ends)


def charts_of(history: History, main_metric: str) -> list[Chart]:
    """Those that have anything to show."""
    contents = {"Loss": {"train": history.series("train", "loss"), "dev": history.series("eval", "loss")}}
    if main_metric != "loss":
        contents[f"Dev {main_metric}"] = {"dev": history.series("eval", main_metric)}
    contents["Learning rate"] = {"train": history.series("train", "learning_rate")}
    last_step = max((event["step"] for event in history.events), default=0)
    best_step = history.last("end").get("best_step") if history.of("eval") else None
    return [_chart(title, series, last_step, best_step) for title, series in contents.items() if any(series.values())]


def thinned(points: list[Point]) -> list[Point]:
    """A long series becomes the means of neighbouring points."""
    if len(points) <= MAX_POINTS:
        return points
    return [tuple(part.mean(0).tolist()) for part in np.array_split(np.array(points), MAX_POINTS)]


def _chart(title: str, series: dict[str, list[Point]], last_step: int, best_step: int | None) -> Chart:
    series = {name: thinned(points) for name, points in series.items() if points}
    values = [value for points in series.values() for _, value in points]
    last_step = max(last_step, 1)
    steps = [round(step) for step in _round_numbers(0, max(last_step, 4)) if step <= last_step]
    levels = _round_numbers(min(values), max(values))
    x, y = _scale(0, last_step, LEFT, RIGHT), _scale(levels[0], levels[-1], BOTTOM, TOP)
    return Chart(
        title,
        {name: [(x(step), y(value)) for step, value in points] for name, points in series.items()},
        [(x(step), f"{step:,}") for step in steps],
        [(y(level), f"{level:.5g}") for level in levels],
        None if best_step is None else x(best_step),
    )


def _round_numbers(low: float, high: float) -> list[float]:
    """A few, evenly spaced, from at most `low` to at least `high`."""
    if math.isclose(low, high, rel_tol=1e-3):
        margin = abs(high) / 10
        low, high = low - margin, high + (margin or 1)
    rough = (high - low) / 4
    unit = 10.0 ** math.floor(math.log10(rough))
    gap = next((unit * factor for factor in (1, 2, 5) if unit * factor >= rough), unit * 10)
    return [index * gap for index in range(math.floor(low / gap + 1e-9), math.ceil(high / gap - 1e-9) + 1)]


def _scale(low: float, high: float, start: int, end: int) -> Callable[[float], float]:
    return lambda value: round(start + (value - low) / (high - low) * (end - start), 1)
