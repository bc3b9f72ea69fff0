"""Any split of the same global batch makes the same model."""

import pytest
import ranks
from helpers import NO_DROPOUT, assert_same_weights, events, tensors, tiny_flags, write_reviews

import ernie

GLOBAL_BATCH = 12
VARIANTS = {
    "plain": {},
    "sharded": {"sharding": True},
    "recomputed": {"use_recompute": True},
    "accumulated": {"gradient_accumulation_steps": 2},
    "everything": {"sharding": True, "use_recompute": True, "gradient_accumulation_steps": 2},
}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """For each encoder: flags, and the metrics and weights of one rank.

    The documents are very uneven, an epoch's last step has one document, and dev has fewer rows than three ranks.
    """
    folder = tmp_path_factory.mktemp("alone")
    files = write_reviews(folder / "train.tsv", 25, 0, (1, 2, 3, 9, 150)), write_reviews(folder / "dev.tsv", 2, 1)
    found = {}
    for architecture in ("ernie_doc", "ernie"):
        flags = tiny_flags(architecture, files, folder, **NO_DROPOUT, epoch=2, batch_size=GLOBAL_BATCH)
        flags |= {"learning_rate": 1e-3, "validation_steps": 2, "checkpoints": folder / architecture}
        found[architecture] = flags, ernie.train(**flags), tensors(folder / architecture / "last")
    return found


def split(flags, count, folder, **changes):
    share = GLOBAL_BATCH // count // changes.get("gradient_accumulation_steps", 1)
    return flags | changes | {"batch_size": share, "checkpoints": folder}


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.slow
def test_ranks_sharding_recompute_and_accumulation_change_nothing(count, alone, tmp_path):
    cases = [(architecture, name) for architecture in alone for name in (VARIANTS if count == 2 else ["everything"])]
    runs = [split(alone[a][0], count, tmp_path / f"{a}-{name}", **VARIANTS[name]) for a, name in cases]
    results = ranks.launch(count, runs, tmp_path) if count > 1 else map(ranks.train, runs)
    for (architecture, _), run, result in zip(cases, runs, results, strict=True):
        _, metrics, weights = alone[architecture]
        assert result["dev"] == pytest.approx(metrics["dev"], abs=1e-5)
        assert_same_weights(tensors(run["checkpoints"] / "last"), weights, 1e-5)


@pytest.mark.slow
def test_two_ranks_stop_together_and_continue_on_any_number(alone, tmp_path):
    """Only rank 1 gets the signal."""
    flags, _, weights = alone["ernie_doc"]
    stop = {"faults": {"stop_after": 3, "faulty_rank": 1}}
    runs = [
        split(flags, 2, tmp_path / name, sharding=name != "whole", **stop) for name in ("whole", "sharded", "again")
    ]
    results = ranks.launch(2, [*runs, split(flags, 2, tmp_path / "again", sharding=True)], tmp_path)
    assert results[:3] == [{"exit_status": 143}] * 3
    for name in ("whole", "sharded", "again"):
        ernie.train(**split(flags, 1, tmp_path / name))
        assert [line["step"] for line in events(tmp_path / name, "start")] == [0, 3]
        assert_same_weights(tensors(tmp_path / name / "last"), weights, 1e-5)


@pytest.mark.slow
def test_awkward_runs_finish_on_two_ranks(tmp_path):
    files = write_reviews(tmp_path / "train.tsv", 5, 0), write_reviews(tmp_path / "dev.tsv", 1, 1)
    flags = tiny_flags("ernie", files, tmp_path, epoch=3, batch_size=1, validation_steps=2, skip_steps=1)
    rotating = flags | {"save_steps": 2, "keep_checkpoints": 1, "sharding": True, "faults": {"slow_writes": True}}
    overflow = {"float16": True, "overflow_steps": [1], "faulty_rank": 1}
    skipping = flags | {"max_steps": 1, "warmup_proportion": 0, "faults": overflow, "checkpoints": tmp_path / "skip"}
    by_tokens = flags | {"in_tokens": True, "batch_size": 20, "checkpoints": tmp_path / "tokens"}
    ranks.launch(2, [rotating, skipping | {"sharding": True}, by_tokens], tmp_path)

    assert [path.name for path in (tmp_path / "run").glob("step_*")] == ["step_9"]
    for name in ("run", "tokens"):
        assert sum(line["documents"] for line in events(tmp_path / name, "train")) == 15
    # Rank 1's overflow held back rank 0 as well.
    ernie.train(**flags | {"max_steps": 1, "learning_rate": 0, "checkpoints": tmp_path / "start"})
    assert_same_weights(tensors(tmp_path / "skip/last"), tensors(tmp_path / "start/last"))
    assert len(events(tmp_path / "skip", "overflow")) == 1
