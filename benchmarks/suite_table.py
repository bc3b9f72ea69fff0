"""The suite's results as Markdown."""

from collections.abc import Callable
from functools import partial
from statistics import mean
from typing import Any

from benchmarks.intervals import bootstrap, paired_bootstrap, wilson
from benchmarks.suite_scores import SHORT_PASSAGE, errors_removed
from benchmarks.suite_sets import SETS

Result = dict[str, Any]  # of one contestant on one set
BASELINE = "baseline"
NOT_RUN, NOT_GIVEN = "not run", "not given"  # the second: it ran, but its answers lack what the measure needs
DETAILS = {
    "calibration_error": "expected calibration error",
    "mean_average_precision": "mean average precision",
    "evidence_of_predicted": "evidence overlaps a mark, of true labels that were predicted",
    "evidence_of_true": "evidence overlaps a mark, of all true labels",
    "short_evidence_of_predicted": f"overlaps within {SHORT_PASSAGE} tokens, of true labels that were predicted",
    "short_evidence_of_true": f"overlaps within {SHORT_PASSAGE} tokens, of all true labels",
    "passage_tokens_median": "tokens in a passage, median",
    "passage_tokens_max": "tokens in a passage, most",
}


def markdown(results: list[Result]) -> str:
    columns = sorted({result["contestant"] for result in results}, key=lambda name: (name != BASELINE, name))
    autos = [column for column in columns if column.startswith("auto")]
    by_set = {name: {one["contestant"]: one for one in results if one["set"] == name} for name in SETS}
    scores, leads, details, seconds = [], [], [], []
    for name, found in by_set.items():
        if not found:
            continue
        sizes = "{train_documents:,} / {test_documents:,}".format(**next(iter(found.values())))
        title = "micro F1" if _metric(name) == "micro_f1" else "accuracy"
        scores.append([f"`{name}`", sizes, title, *_cells(found, columns, _score)])
        leads.append([f"`{name}`", *_cells(found, autos, partial(_lead, found.get(BASELINE)))])
        for key, text in DETAILS.items():
            if any(key in result["scores"] for result in found.values()):
                details.append([f"`{name}`", text, *_cells(found, columns, partial(_detail, key))])
        seconds.append([f"`{name}`", *_cells(found, columns, _seconds)])
    removed = [[column, _mean_errors_removed(column, by_set)] for column in columns if column != BASELINE]

    processors = "; ".join(sorted({result["hardware"] for result in results}))
    sections = [
        (
            f"Scores on test, on {processors}. In brackets, 95% intervals: Wilson's for accuracy, and a bootstrap over "
            "documents for micro F1.",
            ["Set", "Train / test", "Measure", *columns],
            scores,
        ),
        (
            "The lead of `auto` over the baseline, with a 95% paired bootstrap interval, and the share of the "
            "baseline's errors that it removes:",
            ["Set", *autos],
            leads if autos else [],
        ),
        ("The share of the baseline's errors removed:", ["Contestant", "Mean over sets"], removed),
        ("Other measures:", ["Set", "Measure", *columns], details),
        (
            "Seconds to train, start-up included / to predict the test set with a loaded model. Where a set has marked "
            "passages, `auto` and `train` also find their evidence in that time.",
            ["Set", *columns],
            seconds,
        ),
    ]
    return "\n\n".join(f"{caption}\n\n{_table(titles, rows)}" for caption, titles, rows in sections if rows)


def _metric(name: str) -> str:
    return "micro_f1" if SETS[name].task == "multi_label" else "accuracy"


def _main_score(result: Result) -> float:
    return result["scores"][_metric(result["set"])]


def _cells(found: dict[str, Result], columns: list[str], describe: Callable[[Result], str]) -> list[str]:
    return [describe(found[column]) if column in found else NOT_RUN for column in columns]


def _score(result: Result) -> str:
    tallies = result["tallies"]
    if _metric(result["set"]) == "accuracy":
        low, high = wilson(sum(hit for hit, _ in tallies), len(tallies))
    else:
        low, high = bootstrap(tallies)
    return f"{_main_score(result):.3f} ({low:.3f} to {high:.3f})"


def _lead(baseline: Result | None, result: Result) -> str:
    if baseline is None:
        return f"baseline {NOT_RUN}"
    own, rival = _main_score(result), _main_score(baseline)
    (low, high), share = paired_bootstrap(result["tallies"], baseline["tallies"]), errors_removed(own, rival)
    return f"{own - rival:+.3f} ({low:+.3f} to {high:+.3f})" + ("" if share is None else f", {share:+.0%}")


def _detail(key: str, result: Result) -> str:
    style = ".0f" if key.startswith("passage_tokens") else ".3f"
    return format(result["scores"][key], style) if key in result["scores"] else NOT_GIVEN


def _seconds(result: Result) -> str:
    return f"{result['seconds']:.0f} / {result['predict_seconds']:.1f}"


def _mean_errors_removed(column: str, by_set: dict[str, dict[str, Result]]) -> str:
    pairs = [(found[column], found[BASELINE]) for found in by_set.values() if {column, BASELINE} <= found.keys()]
    if not pairs:
        return f"baseline {NOT_RUN}"
    shares = [share for pair in pairs if (share := errors_removed(*map(_main_score, pair))) is not None]
    return f"{mean(shares):+.0%} on {len(shares)}" if shares else "the baseline made none"


def _table(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [titles, ["---"] * len(titles), *rows])
