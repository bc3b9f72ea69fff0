import json

import pytest
import ranks
from helpers import FIXTURES, NO_DROPOUT, VOCABULARY, assert_same_weights, events, tensors, tiny_flags

import ernie
from ernie.training.tensor_parallel import split_axis

SETTINGS = NO_DROPOUT | {"learning_rate": 1e-3, "warmup_proportion": 0, "max_grad_norm": 0.05, "batch_size": 6}


def cases(reviews, folder):
    found = {
        "ernie": tiny_flags("ernie", reviews, folder, use_recompute=True, head_init="probe"),
        "ernie_doc": tiny_flags("ernie_doc", reviews, folder, use_recompute=True),
    }
    for family in ("modernbert", "t5", "albert", "megatron_bert"):
        model = {"model": FIXTURES / "families" / family, "vocab_path": VOCABULARY, "ernie_config_path": None}
        found[family] = found["ernie"] | model | {"max_seq_len": 16, "use_recompute": False, "max_steps": 2}
    (wide := folder / "wide").mkdir(exist_ok=True)  # for the CPU's kernels
    found["wide"] = tiny_flags("ernie_doc", reviews, wide, {"hidden_size": 128, "initializer_range": 0.05}, max_steps=2)
    found["megatron_bert"] |= {"memory_len": 4, "freeze_layers": 1}
    return {name: flags | SETTINGS | {"checkpoints": folder / name} for name, flags in found.items()}


def split(flags, suffix="split", **changes):
    return flags | {"tensor_parallel_size": 2, "checkpoints": f"{flags['checkpoints']}_{suffix}"} | changes


@pytest.mark.slow
def test_two_ranks_end_as_one_process_and_a_stopped_run_resumes_at_another_size(reviews, tmp_path):
    runs = cases(reviews, tmp_path)
    whole = {name: ernie.train(**flags) for name, flags in runs.items()}
    stop = {"faults": {"stop_after": 2}}
    ranks.train(split(runs["ernie_doc"], "up", tensor_parallel_size=1, **stop))
    further = [split(runs["ernie_doc"], "up"), split(runs["ernie"], "down", **stop)]
    ranks.launch(2, [*map(split, runs.values()), *further], tmp_path)
    ernie.train(**split(runs["ernie"], "down", tensor_parallel_size=1))
    for name, suffix in (*((name, "split") for name in runs), ("ernie_doc", "up"), ("ernie", "down")):
        folder = tmp_path / f"{name}_{suffix}"
        # A probe's solver stops short of the optimum, at a point that the rounding of the vectors moves.
        tolerances = {"encoder": 1e-4, "head": 1e-3 if runs[name].get("head_init") == "probe" else 1e-4}
        both = tensors(folder / "last"), tensors(tmp_path / name / "last")
        for key in both[0].keys() | both[1].keys():
            assert_same_weights(*({key: own[key]} for own in both), tolerances[key.split(".")[0]])
        assert json.loads((folder / "metrics.json").read_text())["dev"] == pytest.approx(whole[name]["dev"], abs=1e-3)
        assert [line["step"] for line in events(folder, "start")] == ([0] if suffix == "split" else [0, 2])
    for name in ("ernie", "ernie_doc"):
        sizes = [
            (one.size, split_axis(key)) for key, one in tensors(tmp_path / name / "last").items() if ".layers." in key
        ]
        assert sum(size / (1 if axis is None else 2) for size, axis in sizes) < 0.52 * sum(size for size, _ in sizes)


@pytest.mark.slow
def test_four_ranks_as_two_by_two(reviews, tmp_path):
    runs = [cases(reviews, tmp_path)[name] for name in ("ernie", "ernie_doc")]
    ranks.launch(4, [split(flags, batch_size=3) for flags in runs], tmp_path)
    for flags in runs:
        ernie.train(**flags)
        folder = flags["checkpoints"]
        assert_same_weights(tensors(f"{folder}_split/last"), tensors(folder / "last"), 1e-4)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"tensor_parallel_size": 3}, "must divide the 4 heads .* Use 1, 2, 4"),
        ({"tensor_parallel_size": 2}, "the job has 1 rank"),
        ({"tensor_parallel_size": 2, "lora_rank": 2}, "does not combine"),
    ],
)
def test_what_cannot_be_split_is_refused_at_the_start(flags, expected, reviews, tmp_path):
    with pytest.raises(ernie.InputError, match=expected):
        ernie.train(**tiny_flags("ernie", reviews, tmp_path, **flags))
    assert not (tmp_path / "run/events.jsonl").exists()
