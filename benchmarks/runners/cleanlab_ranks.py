"""cleanlab's rankings from the probabilities in an audit of two classes."""

import json
import sys
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores

rows = sorted(map(json.loads, Path(sys.argv[1]).read_text().splitlines()), key=lambda row: row["id"])
labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
second = np.abs(labels - np.array([row["score"] for row in rows]))  # a score is the other label's probability
chances = np.stack([1 - second, second], 1)
orders = {
    "get_label_quality_scores": np.argsort(get_label_quality_scores(labels, chances)),
    "find_label_issues": find_label_issues(labels, chances, return_indices_ranked_by="self_confidence", n_jobs=1),
}
print(json.dumps({name: order.tolist() for name, order in orders.items()}))
