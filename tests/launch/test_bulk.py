"""`predict`, `embed` and `eval` under the launcher."""

import numpy as np
import pytest
from helpers import CHECKOUT, python, write_reviews
from toys import assert_alike, read_lines

import ernie

SCRIPT = """
import json, os, sys, ernie
from ernie import bulk
bulk.CHUNK_DOCUMENTS = 4
flags, rank = {"model": sys.argv[1], "input": "in.tsv"}, os.environ["PADDLE_TRAINER_ID"]
ernie.predict(**flags, output=f"{rank}.jsonl", explain=True)
ernie.embed(**flags, output=f"{rank}.npy")
print(json.dumps(ernie.evaluate(**flags)), file=open("scores.jsonl", "a"))
ernie.predict(**flags, output="cut.jsonl", max_segments=1)
try:
    ernie.predict(**flags | {"input": ["in.tsv", "other.tsv"][int(rank)]}, output="never.jsonl")
except ernie.InputError as error:
    assert "reads other texts" in str(error)
"""


@pytest.mark.slow
def test_ranks_write_one_file_in_input_order(encoder, reviews, tmp_path, caplog):
    ernie.train(model=encoder, train_set=reviews[0], checkpoints=tmp_path / "run", max_steps=1)
    flags = {"model": tmp_path / "run/best", "input": write_reviews(tmp_path / "in.tsv", 19, 3)}
    write_reviews(tmp_path / "other.tsv", 19, 4)
    (tmp_path / "job.py").write_text(SCRIPT)
    done = python(CHECKOUT / "lanch.py", "--nproc_per_node", 2, "job.py", flags["model"], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    ernie.predict(**flags, output=tmp_path / "alone.jsonl", explain=True)
    ernie.embed(**flags, output=tmp_path / "alone.npy")
    assert_alike(read_lines(tmp_path / "0.jsonl"), read_lines(tmp_path / "alone.jsonl"), 1e-5)
    np.testing.assert_allclose(np.load(tmp_path / "0.npy"), np.load(tmp_path / "alone.npy"), atol=1e-5)
    assert_alike(read_lines(tmp_path / "scores.jsonl"), [ernie.evaluate(**flags)] * 2)
    ernie.predict(**flags, output=tmp_path / "cut alone.jsonl", max_segments=1)
    [warning] = [message for message in caplog.messages if "--max_segments" in message]
    logs = [(tmp_path / f"log/job.log.{rank}").read_text() for rank in range(2)]
    assert warning in logs[0] and [log.count("--max_segments") for log in logs] == [1, 0]
    assert not any((tmp_path / name).exists() for name in ("1.jsonl", "1.npy", "never.jsonl"))
