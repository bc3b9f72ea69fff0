"""Tells numbers that measure something from numbers that name classes."""

import math
import re
from collections.abc import Mapping
from statistics import median

import numpy as np

MAX_NUMBERED_CLASSES = 20  # so few different numbers are always classes
MIN_NUMBER_SHARE = 0.9  # a stray "N/A" must not turn every number into a class
MIN_ROWS_PER_CODE = 5  # on average
MAX_SINGLE_ROW_SHARE = 0.2  # of the codes, those that have only one row
MAX_SCORE = 10  # smaller decimals are ratings and shares far more often than codes

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_LEADING_ZERO = re.compile(r"0\d")


def number_in(label: str) -> float | None:
    """The label's value, if it is a finite number in decimal or scientific notation."""
    return value if _NUMBER.fullmatch(label) and math.isfinite(value := float(label)) else None


def are_quantities(rows_by_label: Mapping[str, int]) -> bool:
    """Whether the labels are a regression's targets, such as prices, and not the codes of classes, such as 250.1."""
    values = {label: value for label in rows_by_label if (value := number_in(label)) is not None}
    rows = sum(rows_by_label[label] for label in values)
    if len(values) <= MAX_NUMBERED_CLASSES or rows < MIN_NUMBER_SHARE * sum(rows_by_label.values()):
        return False
    if any(map(_LEADING_ZERO.match, values)):  # 007 and 038.9 are codes
        return False
    if all(value.is_integer() for value in values.values()):  # classes are often numbered, so most rows must differ
        return len(values) > rows / 2
    return not _are_decimal_codes({value: rows_by_label[label] for label, value in values.items()})


def _are_decimal_codes(rows_by_value: Mapping[float, int]) -> bool:
    """Codes recur. So do rounded measurements, which are told apart by their size or by lying on a scale."""
    values = sorted(rows_by_value)
    counts = [rows_by_value[value] for value in values]
    recur = sum(counts) >= MIN_ROWS_PER_CODE * len(counts) and counts.count(1) <= MAX_SINGLE_ROW_SHARE * len(counts)
    return recur and values[0] >= 0 and median(values) > MAX_SCORE and not _lie_on_a_scale(values, counts)


def _lie_on_a_scale(values: list[float], counts: list[int]) -> bool:
    """Whether the sorted values take most steps of a scale, as 0, 0.5, ... 100 or 36.0, 36.1, ... 41.0 do.

    Codes may be consecutive too. So the scale must start near zero, or neighbours must be about equally frequent.
    """
    thousandths = [round(value * 1000) for value in values]
    steps = (thousandths[-1] - thousandths[0]) / (math.gcd(*thousandths) or 1)
    if len(values) < steps / 2:
        return False
    deviations = np.array(counts) - np.mean(counts)
    smooth = deviations[1:] @ deviations[:-1] > 0.5 * (deviations @ deviations)
    return values[0] < values[-1] / 2 or bool(smooth)
