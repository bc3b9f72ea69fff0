"""The suite's results as Markdown."""

from statistics import mean
from typing import Any

from benchmarks.suite_scores import SHORT_PASSAGE, errors_removed
from benchmarks.suite_sets import SETS

Result = dict[str, Any]  # of one contestant on one set
DETAILS = {
    "calibration_error": "expected calibration error",
    "mean_average_precision": "mean average precision",
    "evidence_of_predicted": "evidence overlaps a mark, of true labels that were predicted",
    "evidence_of_true": "the same, of all true labels",
    "short_evidence_of_predicted": f"overlaps within {SHORT_PASSAGE} tokens, of true labels that were predicted",
    "short_evidence_of_true": "the same, of all true labels",
    "passage_tokens_median": "tokens in a passage, median",
    "passage_tokens_max": "tokens in a passage, most",
}


def markdown(results: list[Result]) -> str:
    columns = sorted({result["contestant"] for result in results}, key=lambda name: (name != "baseline", name))
    scores, seconds = [], []
    removed: dict[str, list[float]] = {column: [] for column in columns}
    for name, data_set in SETS.items():
        found = {result["contestant"]: result for result in results if result["set"] == name}
        if not found:
            continue
        metric, title = ("micro_f1", "micro F1") if data_set.task == "multi_label" else ("accuracy", "accuracy")
        cells = _cells(found, metric)
        for column in found.keys() - {"baseline"} if "baseline" in found else ():
            share = errors_removed(found[column]["scores"][metric], found["baseline"]["scores"][metric])
            if share is not None:
                removed[column].append(share)
                cells[column] += f" ({share:+.0%})"
        sizes = "{train_documents:,} / {test_documents:,}".format(**next(iter(found.values())))
        scores.append(([f"`{name}`", sizes, title], cells))
        scores += [(["", "", text], cells) for key, text in DETAILS.items() if (cells := _cells(found, key))]
        seconds.append(([f"`{name}`"], {column: f"{result['seconds']:.0f}" for column, result in found.items()}))
    means = {column: f"{mean(shares):+.0%} on {len(shares)}" for column, shares in removed.items() if shares}
    scores.append((["Mean over sets", "", "errors removed"], means))
    processors = "; ".join(sorted({result["hardware"] for result in results}))
    return "\n\n".join(
        [
            f"Scores on test, on {processors}. In brackets, the share of the baseline's errors removed.",
            _table(["Set", "Train / test", "Measure"], columns, scores),
            "Seconds to train, start-up included:",
            _table(["Set"], columns, seconds),
        ]
    )


def _cells(found: dict[str, Result], key: str) -> dict[str, str]:
    style = ".0f" if key.startswith("passage_tokens") else ".3f"
    return {column: format(one["scores"][key], style) for column, one in found.items() if key in one["scores"]}


def _table(titles: list[str], columns: list[str], rows: list[tuple[list[str], dict[str, str]]]) -> str:
    lines = [titles + columns, ["---"] * len(titles + columns)]
    lines += [start + [cells.get(column, "") for column in columns] for start, cells in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
