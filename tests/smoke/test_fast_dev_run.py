"""Every task from the command line, for a step or two of every stage."""

import json

import pytest
from helpers import CHECKOUT, as_arguments, python
from toys import toy_flags

from ernie.tasks import TASKS

FILES = (
    "best/model.safetensors",
    "last/config.json",
    "step_2/state.json",
    "metrics.json",
    "events.jsonl",
    "report.html",
)


@pytest.mark.parametrize("task", TASKS)
def test_fast_dev_run(task, tmp_path):
    flags = toy_flags(task, "ernie_doc", tmp_path, fast_dev_run=True)
    flags["test_set"] = flags["dev_set"]
    command = ["-m", "ernie", "train"]
    if task == "span_qa":  # under the original's name, and on two ranks
        command, flags["task"] = [CHECKOUT / "lanch.py", "--nproc_per_node", 2, CHECKOUT / "run_mrc.py"], None
    result = python(*command, *as_arguments(flags), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["test"]["documents"] == 8
    assert [name for name in FILES if not (tmp_path / task / name).is_file()] == []
