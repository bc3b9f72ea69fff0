"""The suite's results as Markdown, and as the points of a plot."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean, mean
from typing import Any

from benchmarks.intervals import bootstrap, paired_bootstrap, wilson
from benchmarks.suite_scores import SHORT_PASSAGE, errors_removed
from benchmarks.suite_sets import SETS

Result = dict[str, Any]  # of one contestant on one set
BASELINE = "baseline"
ENCODERS = ("frozen", "tuned")  # among `auto`'s candidates
NOT_RUN, NOT_GIVEN = "not run", "not given"  # the second: it ran, but its answers lack what the measure needs
TITLES = {
    BASELINE: "TF-IDF",
    "auto_fast": "auto --min_speed",
    "fasttext": "fastText",
    "release": "Earlier auto",
    "setfit": "SetFit",
    "transformers": "Fine-tuned transformers",
}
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
        (
            "Against the earlier release. Its speed counts only on the sets where it keeps an encoder.",
            ["Contestant", "Release", "Mean difference in score", "On the sets with an encoder", "Times as fast there"],
            [_against(own, old, by_set) for old in columns if old.startswith("release") for own in autos],
        ),
        (
            "The share of `auto`'s lead over the baseline that remains with --min_speed, as a ratio of the mean leads:",
            ["Contestant", "Of", "Share"],
            [_lead_kept(own, full, by_set) for own in autos if "fast" in own for full in autos if "fast" not in full],
        ),
        ("Other measures:", ["Set", "Measure", *columns], details),
        (
            "Seconds to train, start-up included / to predict the test set with a loaded model. Where a set has marked "
            "passages, `auto` and `train` also find their evidence in that time.",
            ["Set", *columns],
            seconds,
        ),
    ]
    return "\n\n".join(f"{caption}\n\n{_table(titles, rows)}" for caption, titles, rows in sections if rows)


def plot_points(results: list[Result]) -> dict[str, Any]:
    """Of one set."""
    points = []
    for result in results:
        name, _, limit = result["contestant"].rpartition("_")
        title = f"{TITLES.get(name, name)}, {limit[:-1]} s" if name else TITLES.get(limit, limit)
        (low, high), speed = _interval(result), result["test_documents"] / result["predict_seconds"]
        place = {"score": _main_score(result), "low": low, "high": high, "speed": speed}
        points.append({"title": title, "ours": name.startswith("auto")} | place)
    name, hardware = results[0]["set"], results[0]["hardware"]
    measure = "Micro F1" if _metric(name) == "micro_f1" else "Accuracy"
    return {"title": f"{name}, on {hardware}", "measure": measure, "points": points}


def _metric(name: str) -> str:
    return "micro_f1" if SETS[name].task == "multi_label" else "accuracy"


def _main_score(result: Result) -> float:
    return result["scores"][_metric(result["set"])]


def _cells(found: dict[str, Result], columns: list[str], describe: Callable[[Result], str]) -> list[str]:
    return [describe(found[column]) if column in found else NOT_RUN for column in columns]


def _interval(result: Result) -> tuple[float, float]:
    tallies = result["tallies"]
    if _metric(result["set"]) == "accuracy":
        return wilson(sum(hit for hit, _ in tallies), len(tallies))
    return bootstrap(tallies)


def _score(result: Result) -> str:
    return "{:.3f} ({:.3f} to {:.3f})".format(_main_score(result), *_interval(result))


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


def _side_by_side(by_set: dict[str, dict[str, Result]], *columns: str) -> list[list[Result]]:
    """For each set on which all of them ran."""
    return [[found[column] for column in columns] for found in by_set.values() if set(columns) <= found.keys()]


def _against(column: str, release: str, by_set: dict[str, dict[str, Result]]) -> list[str]:
    def difference(pairs: list[list[Result]]) -> str:
        differences = [_main_score(own) - _main_score(old) for own, old in pairs]
        return f"{mean(differences):+.4f} on {len(pairs)}" if pairs else NOT_RUN

    pairs = _side_by_side(by_set, column, release)
    slow = [pair for pair in pairs if any(one["name"] in ENCODERS and one["share"] for one in pair[1]["candidates"])]
    ratios = [old["predict_seconds"] / own["predict_seconds"] for own, old in slow]
    return [column, release, difference(pairs), difference(slow), f"{geometric_mean(ratios):.1f}" if slow else NOT_RUN]


def _lead_kept(column: str, full: str, by_set: dict[str, dict[str, Result]]) -> list[str]:
    scores = [list(map(_main_score, own)) for own in _side_by_side(by_set, column, full, BASELINE)]
    kept, whole = (sum(own[side] - own[2] for own in scores) for side in (0, 1))
    return [column, full, f"{kept / whole:.0%} on {len(scores)}" if whole > 0 else "no lead"]


def _mean_errors_removed(column: str, by_set: dict[str, dict[str, Result]]) -> str:
    pairs = _side_by_side(by_set, column, BASELINE)
    if not pairs:
        return f"baseline {NOT_RUN}"
    shares = [share for pair in pairs if (share := errors_removed(*map(_main_score, pair))) is not None]
    return f"{mean(shares):+.0%} on {len(shares)}" if shares else "the baseline made none"


def _table(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [titles, ["---"] * len(titles), *rows])
