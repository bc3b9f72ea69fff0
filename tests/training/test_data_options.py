import json

import pytest
import ranks
from helpers import NO_DROPOUT, events, tiny_flags, write_rows

import ernie
from ernie.options import TrainOptions
from ernie.tasks import TASKS
from ernie.training import resume
from ernie.training.splitting import example_sources


def split(task, path, **flags):
    """The labels of the training and the dev set."""
    options = TrainOptions.parse({"train_set": path, **flags})
    sources = example_sources(TASKS[task], options, options.read_options)
    return [[example.label for example in sources[stage]()] for stage in ("train", "dev")]


def test_a_dev_fraction_is_stratified_and_keeps_copies_together(tmp_path, caplog):
    rows = [(f"{n}-{copy}", "rare" if n < 10 else "common", f"w{5 + n}") for n in range(50) for copy in range(2)]
    path = write_rows(tmp_path / "all.tsv", rows)
    ernie.train(**tiny_flags("ernie", (path, None), tmp_path, dev_fraction=0.2, skip_steps=99))
    held_out = [json.loads(line)["id"] for line in (tmp_path / "run/dev_predictions.jsonl").read_text().splitlines()]
    numbers = [int(name.split("-")[0]) for name in held_out]
    assert (len(numbers), len(set(numbers)), sum(n < 10 for n in numbers)) == (20, 10, 4)
    assert events(tmp_path / "run", "train")[0]["documents"] == 80 and "training set too" not in caplog.text


def test_rare_combinations_of_labels_get_their_share_of_the_dev_set(tmp_path):
    rows = [(n, f"a{n % 10}|b{n // 10}", f"text {n}") for n in range(100)]
    rows += [(n, f"a0|only{n}", f"text {n}") for n in range(100, 150)]
    train, dev = split("multi_label", write_rows(tmp_path / "a.tsv", rows), dev_fraction=0.2)
    assert (len(train), len(dev)) == (120, 30)
    assert {name for names in dev for name in names} <= {name for names in train for name in names}


def test_small_classes_get_their_share_and_keep_a_text(tmp_path):
    rows = [(n, n // 2 if n < 40 else n, f"text {n}") for n in range(50)]
    train, dev = split("classification", write_rows(tmp_path / "a.tsv", rows), dev_fraction=0.2)
    assert (len(dev), len(set(dev)), len(set(train))) == (10, 10, 30)


def test_a_capped_dev_fraction_does_not_follow_the_files_order(tmp_path):
    path = write_rows(tmp_path / "a.tsv", [(n, n // 100, f"text {n}") for n in range(200)])
    train, dev = split("classification", path, dev_fraction=0.5, max_eval_examples=20)
    assert (len(train), len(dev), set(dev)) == (100, 20, {"0", "1"})


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_run_that_names_no_rule_continues_with_the_first_split(elsewhere, tmp_path, monkeypatch):
    path = write_rows(tmp_path / "a.tsv", [(n, max(n // 2 - 4, 0), f"w{5 + n}") for n in range(30)])
    flags = tiny_flags("ernie", (path, None), tmp_path, dev_fraction=0.2)
    with monkeypatch.context() as first_release:
        first_release.setattr(resume, "SPLIT_RULE", 1)
        first_release.setattr(resume, "RULE_OF_SPLIT", "unknown to later releases")
        ranks.train(flags | {"faults": {"stop_after": 1}})
    moved = {"init_checkpoint": tmp_path / "run/step_1", "checkpoints": tmp_path / "other"} if elsewhere else {}
    for _ in range(2):  # it finishes, and then is found finished
        assert ernie.train(**flags | moved)["dev"]["documents"] == 2
    assert ernie.train(**flags, overwrite=True)["dev"]["documents"] == 6


def test_a_file_that_is_read_often_warns_once(tmp_path, caplog):
    rows = [(n, "[]" if n else "", f"w{5 + n}") for n in range(10)]
    path = write_rows(tmp_path / "a.tsv", rows)
    assert list(map(len, split("token_labelling", path, dev_fraction=0.3, skip_bad_rows=True))) == [6, 3]
    assert caplog.text.count("Skipped") == 1


def test_answers_of_an_earlier_scoring_are_pointed_out(reviews, tmp_path, caplog):
    ernie.train(**tiny_flags("ernie", reviews, tmp_path, max_steps=1))
    for stage in ("dev_set", "test_set"):
        ernie.train(model=tmp_path / "run", checkpoints=tmp_path / "scores", **{stage: reviews[1]})
    assert caplog.text.count("dev_predictions.jsonl is left from an earlier run") == 1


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


def test_the_first_rows_of_a_sorted_dev_file_are_called_one_class(reviews, tmp_path, caplog):
    dev = write_rows(tmp_path / "dev.tsv", [(n, ("neg", "pos")[n // 4], f"w{5 + n} w9") for n in range(8)])
    ernie.train(**tiny_flags("ernie", (reviews[0], dev), tmp_path, max_steps=1, max_eval_examples=4))
    assert caplog.text.count("of one class") == 1 and "dev set: all 4 documents are of one class, 'neg'" in caplog.text
