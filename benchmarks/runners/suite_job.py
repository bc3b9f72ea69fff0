"""What the suite hands a runner, as `RUNNER FOLDER SETTINGS`, and what it takes back."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any


class Job:
    def __init__(self) -> None:
        self.folder, self.settings = Path(sys.argv[1]), json.loads(sys.argv[2])
        train, test = (_rows(self.folder / name) for name in ("train.jsonl", "test.jsonl"))
        self.multi_label = "labels" in train[0]
        self.labels = [row["labels" if self.multi_label else "label"] for row in train]
        self.texts, self.test_texts = ([row["text"] for row in rows] for rows in (train, test))

    def finish(self, answers: Iterable[dict[str, Any]], trained_at: float, **chosen: Any) -> None:
        (self.folder / "predictions.jsonl").write_text("".join(json.dumps(answer) + "\n" for answer in answers))
        print("\n" + json.dumps({"trained_at": trained_at, **chosen}))


def _rows(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, path.read_text().splitlines()))
