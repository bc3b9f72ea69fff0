import json

import pytest
from helpers import NO_DROPOUT, events, tiny_flags, write_rows

import ernie


def test_a_dev_fraction_is_stratified_and_keeps_copies_together(tmp_path, caplog):
    rows = [(f"{n}-{copy}", "rare" if n < 10 else "common", f"w{5 + n}") for n in range(50) for copy in range(2)]
    path = write_rows(tmp_path / "all.tsv", rows)
    ernie.train(**tiny_flags("ernie", (path, None), tmp_path, dev_fraction=0.2, skip_steps=99))
    held_out = [json.loads(line)["id"] for line in (tmp_path / "run/dev_predictions.jsonl").read_text().splitlines()]
    numbers = [int(name.split("-")[0]) for name in held_out]
    assert (len(numbers), len(set(numbers)), sum(n < 10 for n in numbers)) == (20, 10, 4)
    assert events(tmp_path / "run", "train")[0]["documents"] == 80 and "training set too" not in caplog.text


def test_overlap_is_reported_before_training(tmp_path, caplog):
    train = write_rows(tmp_path / "train.tsv", [(0, 0, "w5"), (1, 1, "w6")])
    dev = write_rows(tmp_path / "dev.tsv", [(0, 0, "w7"), (1, 0, "w6")])
    ernie.train(**tiny_flags("ernie", (train, dev), tmp_path))
    assert caplog.text.index("1 of the 2 dev documents are in the training set") < caplog.text.index("Training for")
    assert "dev.tsv, line 3" in caplog.text


@pytest.mark.parametrize(("weights", "share"), [(None, 0.125), ("balanced", 0.5), ("b=21", 0.75)])
def test_class_weights_move_the_answer_for_a_text_that_tells_nothing(weights, share, tmp_path):
    path = write_rows(tmp_path / "a.tsv", [(n, "ab"[n == 0], "w5") for n in range(8)])
    flags = tiny_flags("ernie", (path, None), tmp_path, **NO_DROPOUT, epoch=80, batch_size=8, learning_rate=1e-3)
    ernie.train(**flags, class_weights=weights)
    assert ernie.load(tmp_path / "run").predict(["w5"])[0]["probabilities"]["b"] == pytest.approx(share, abs=0.05)


def test_scoring_reads_the_column_that_training_was_told_to(tmp_path):
    rows = [(n % 2, "w5", f"w{6 + n % 2} w9") for n in range(6)]
    path = write_rows(tmp_path / "a.tsv", rows, header=("label", "text", "body"))
    trained = ernie.train(**tiny_flags("ernie", (path, path), tmp_path, text_column="body"))
    scored = ernie.train(model=tmp_path / "run/best", dev_set=path, checkpoints=tmp_path / "scored")
    assert scored["dev"] == pytest.approx(trained["dev"], abs=1e-6)
