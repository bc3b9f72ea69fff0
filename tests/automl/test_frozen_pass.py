"""Which segments the frozen encoder reads first, and what is made of those that it had time for."""

from types import SimpleNamespace

import numpy as np
import pytest
from toys import topics

from ernie.automl import frozen_pass
from ernie.automl.data import arrange
from ernie.automl.frozen_pass import FrozenPass
from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.classification import Classification


@pytest.mark.parametrize(
    ("segments", "flags", "documents", "limit"),
    [(60, {}, 30, 2), (201, {}, 50, None), (200, {"target_precision": 0.9}, 100, 2)],
    ids=["parts of the first", "further ones whole, though the last is half read", "parts of all for a target"],
)
def test_what_a_head_learns_from_when_time_runs_out(segments, flags, documents, limit, monkeypatch):
    monkeypatch.setattr(frozen_pass, "FIRST_DOCUMENTS", 30)
    examples = [Example(row["id"], row["text"], None, row["label"], "") for row in topics(100)]
    problem, counts = arrange(Classification, examples, TrainOptions(**flags), 1e6, share=0).problem, np.full(100, 4)
    order, _ = frozen_pass._order(problem, SimpleNamespace(examples=examples, segment_counts=counts))
    rows, _, turns = order[np.lexsort(order[:segments, 1::-1].T)].T
    read = FrozenPass(np.zeros((segments, 2)), np.ones(segments), rows, turns, counts)
    assert (read.best_limit(), read.up_to(read.best_limit()).read.sum()) == (limit, documents)
