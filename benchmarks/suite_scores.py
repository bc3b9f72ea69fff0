"""Scores predictions, in the form that `ernie predict` writes, against the test rows."""

from collections.abc import Callable
from statistics import median

import numpy as np
from sklearn.metrics import average_precision_score

from benchmarks.suite_sets import Row

SHORT_PASSAGE = 128  # tokens; a long enough passage overlaps any clause


def tallies(rows: list[Row], answers: list[Row]) -> list[tuple[int, int]]:
    """Each document's part of the numerator and of the denominator of accuracy or of micro F1."""
    pairs = zip(rows, answers, strict=True)
    if "labels" not in rows[0]:
        return [(int(str(row["label"]) == str(answer["label"])), 1) for row, answer in pairs]
    sets = ((set(row["labels"]), set(answer["labels"])) for row, answer in pairs)
    return [(2 * len(true & found), len(true) + len(found)) for true, found in sets]


def accuracy(rows: list[Row], answers: list[Row]) -> dict[str, float]:
    hits = [hit for hit, _ in tallies(rows, answers)]
    scores = {"accuracy": sum(hits) / len(hits)}
    if "probabilities" in answers[0]:  # in ten bins of equal width
        confidences = np.array([max(answer["probabilities"].values()) for answer in answers])
        gaps = np.bincount(np.minimum(confidences * 10, 9).astype(int), confidences - np.array(hits))
        scores["calibration_error"] = float(np.abs(gaps).sum() / len(hits))
    return scores


def label_scores(rows: list[Row], answers: list[Row]) -> dict[str, float]:
    """Average precision is a mean over the labels that some test document has. It needs only their ranking."""
    earned, possible = np.sum(tallies(rows, answers), 0).tolist()
    precisions = [
        average_precision_score(
            [label in row["labels"] for row in rows], [answer["probabilities"].get(label, 0) for answer in answers]
        )
        for label in sorted({label for row in rows for label in row["labels"]})
    ]
    return {"micro_f1": earned / possible, "mean_average_precision": float(np.mean(precisions))}


def evidence_scores(rows: list[Row], answers: list[Row], count_tokens: Callable[[str], int]) -> dict[str, float]:
    """How often a true label's first passage overlaps a marked one. Only predicted labels have passages."""
    true = predicted = overlaps = short_overlaps = 0
    lengths = []
    for row, answer in zip(rows, answers, strict=True):
        true += len(row["labels"])
        for label in set(row["labels"]) & set(answer["labels"]):
            predicted += 1
            for passage in answer["evidence"].get(label, [])[:1]:
                start, end = passage["start"], passage["end"]
                lengths.append(count_tokens(row["text"][start:end]))
                if any(start < stop and begin < end for begin, stop in row["rationales"].get(label, [])):
                    overlaps += 1
                    short_overlaps += lengths[-1] <= SHORT_PASSAGE
    return {
        "evidence_of_predicted": overlaps / max(predicted, 1),
        "evidence_of_true": overlaps / true,
        "short_evidence_of_predicted": short_overlaps / max(predicted, 1),
        "short_evidence_of_true": short_overlaps / true,
        "passage_tokens_median": median(lengths or [0]),
        "passage_tokens_max": max(lengths, default=0),
    }


def errors_removed(score: float, baseline: float) -> float | None:
    """The share of the baseline's errors, counted as one less its score. None where it made none."""
    return (score - baseline) / (1 - baseline) if baseline < 1 else None
