"""What is kept of a trial: which documents it got right. That is all that a paired comparison needs."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

Probabilities = dict[str, list[float]]  # by the way that segments are combined: each document's, of label 1


@dataclass(frozen=True)
class Score:
    auc: float
    documents: int
    packed_hits: str  # a bit for each document, in hexadecimal

    @classmethod
    def of(cls, probabilities: list[float], labels: list[int]) -> "Score":
        hits = (np.array(probabilities) > 0.5) == labels
        return cls(round(roc_auc_score(labels, probabilities), 5), len(labels), np.packbits(hits).tobytes().hex())

    @property
    def hits(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(bytes.fromhex(self.packed_hits), np.uint8), count=self.documents)


Result = dict[str, dict[str, Score]]  # by split, then by the way of combining; the model's own way comes first


def read_results(path: Path) -> dict[str, Result]:
    rows = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {
        key: {split: {way: Score(**score) for way, score in ways.items()} for split, ways in result.items()}
        for key, result in rows
    }


def add_result(path: Path, key: str, result: Result) -> None:
    with path.open("ab", buffering=0) as file:  # one write, so that several processes can share the file
        file.write(json.dumps([key, result], default=asdict).encode() + b"\n")
