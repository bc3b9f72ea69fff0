"""Cross-validates as many settings, on as many of the job's folds, as a deadline allows."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from suite_job import Job

THRESHOLDS = (0.01, 0.02, *np.linspace(0.05, 0.9, 18))  # on a label's probability
FINAL_FIT_COST = 1.5  # in trials: it has a quarter more rows, and timings vary


class Choice(NamedTuple):
    setting: Any
    threshold: float
    held_out_score: float
    settings_tried: int
    folds_used: int


def search(
    job: Job, costs: dict[Any, float], trial: Callable[[Any, np.ndarray, np.ndarray], np.ndarray], deadline: float
) -> Choice:
    """The best setting, in time to fit it on all the rows by `deadline`, which is on `time.monotonic`'s clock.

    `costs` has each setting's relative cost, cheapest first; the first wins a tie and is tried however late it is.
    `trial(setting, train rows, held-out rows)` gives the held-out rows' probabilities. The first fold shows which
    settings are affordable. Each further fold is used for all of those or for none, so that their scores compare.
    """
    (train, held_out), *other_splits = job.splits()
    seconds: dict[Any, float] = {}
    scores: dict[Any, list[np.ndarray]] = {}
    seconds_per_cost = 0.0
    for setting, cost in costs.items():
        began, expected = time.monotonic(), seconds_per_cost * cost
        if scores and began + expected + FINAL_FIT_COST * max(expected, *seconds.values()) > deadline:
            break
        scores[setting] = [trial(setting, train, held_out)]
        seconds[setting] = time.monotonic() - began
        seconds_per_cost = seconds[setting] / cost

    scored_rows = [held_out]
    for train, held_out in other_splits:
        if time.monotonic() + sum(seconds.values()) + FINAL_FIT_COST * max(seconds.values()) > deadline:
            break
        scored_rows.append(held_out)
        for setting, own in scores.items():
            own.append(trial(setting, train, held_out))

    rows = np.concatenate(scored_rows)
    results = {setting: job.best_threshold(np.concatenate(own), rows, THRESHOLDS) for setting, own in scores.items()}
    best = max(results, key=lambda setting: results[setting][0])
    score, threshold = results[best]
    return Choice(best, threshold, score, len(results), len(scored_rows))
