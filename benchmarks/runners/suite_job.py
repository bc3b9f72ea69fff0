"""What the suite hands a runner, as `RUNNER FOLDER`, and what it takes back."""

import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

Answer = dict[str, Any]


class Job:
    def __init__(self) -> None:
        self.folder = Path(sys.argv[1])
        self.settings = json.loads((self.folder / "job.json").read_text())
        train, test = (_rows(self.folder / name) for name in ("train.jsonl", "test.jsonl"))
        self.texts, self.test_texts = ([row["text"] for row in rows] for rows in (train, test))
        self.multi_label = "labels" in train[0]
        labels = [row["labels"] if self.multi_label else [row["label"]] for row in train]
        self.names = sorted({name for own in labels for name in own})
        self.truth = np.array([[name in own for name in self.names] for own in labels])  # [rows, labels]

    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The training rows and the held-out rows of each fold. Near-duplicates are never on both sides."""
        folds = np.array(self.settings["folds"])
        return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]

    def decide(self, scores: np.ndarray, threshold: float) -> np.ndarray:
        """[rows, labels]. The best label always counts if every training document has one."""
        found = (scores > threshold) & self.multi_label
        found[np.arange(len(found)), scores.argmax(1)] |= self.truth.any(1).all()
        return found

    def best_threshold(self, scores: np.ndarray, rows: np.ndarray, thresholds: Iterable[float]) -> tuple[float, float]:
        """The best micro F1 of those rows' scores, which for one label is accuracy, and the threshold that gives it."""

        def micro_f1(threshold: float) -> float:
            found, true = self.decide(scores, threshold), self.truth[rows]
            return float(2 * (found & true).sum() / max(found.sum() + true.sum(), 1))

        return max((micro_f1(one), float(one)) for one in (thresholds if self.multi_label else [0]))

    def answers(self, scores: np.ndarray, threshold: float, probabilities: np.ndarray | None) -> list[Answer]:
        """In the form that `ernie predict` writes."""
        found = [[self.names[label] for label in np.flatnonzero(row)] for row in self.decide(scores, threshold)]
        answers: list[Answer] = [{"labels": own} if self.multi_label else {"label": own[0]} for own in found]
        if probabilities is not None:
            for answer, row in zip(answers, probabilities.tolist(), strict=True):
                answer["probabilities"] = dict(zip(self.names, row, strict=True))
        return answers

    def finish(self, predict: Callable[[list[str]], list[Answer]], **chosen: Any) -> None:
        """Call it as soon as training has ended. It times `predict`, from raw texts to answers."""
        trained_at = time.time()
        answers = predict(self.test_texts)
        report = {"trained_at": trained_at, "predict_seconds": time.time() - trained_at, "settings": chosen}
        (self.folder / "predictions.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))
        print("\n" + json.dumps(report))


def _rows(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, path.read_text().splitlines()))
