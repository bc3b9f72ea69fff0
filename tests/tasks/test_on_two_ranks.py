import pytest
import ranks
from helpers import NO_DROPOUT, assert_same_weights, tensors
from toys import assert_alike, toy_flags

import ernie
from ernie.tasks import TASKS


@pytest.mark.slow
def test_every_task_stops_and_continues_on_two_ranks_as_on_one(tmp_path):
    alone = [
        toy_flags(
            task,
            ("ernie_doc", "ernie")[n % 2],
            tmp_path,
            **NO_DROPOUT,
            epoch=2,
            learning_rate=1e-3,
            warmup_proportion=0,
        )
        for n, task in enumerate(TASKS)
    ]
    shared = [flags | {"batch_size": 4, "checkpoints": tmp_path / f"shared-{flags['task']}"} for flags in alone]
    results = ranks.launch(2, [flags | {"faults": {"stop_after": 3}} for flags in shared] + shared, tmp_path)
    for one, two, result in zip(alone, shared, results[len(TASKS) :], strict=True):
        assert_alike(result["dev"], ernie.train(**one)["dev"], 1e-3)
        assert_same_weights(tensors(one["checkpoints"] / "last"), tensors(two["checkpoints"] / "last"), 1e-5)
