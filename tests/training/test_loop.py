import json
import shutil
from collections import Counter

import numpy as np
import pytest
from helpers import FIXTURES, NO_DROPOUT, VOCABULARY, events, probabilities, tensors, tiny_flags, write_rows

import ernie
from ernie.tasks.collator import Collator


def test_a_run_learns_and_leaves_a_folder_that_can_move(trained, reviews, tmp_path):
    metrics = json.loads((trained / "metrics.json").read_text())
    assert metrics["dev"]["documents"] == 9 and metrics["dev"]["accuracy"] > 0.85
    assert events(trained, "start") == [{"event": "start", "step": 0}]
    assert metrics["dev"]["accuracy"] == max(line["accuracy"] for line in events(trained, "eval"))
    for path in trained.rglob("*.json*"):
        assert str(trained.parent.parent) not in path.read_text()
    moved = shutil.copytree(trained / "best", tmp_path / "moved")
    assert ernie.evaluate(model=moved, input=reviews[1]) == pytest.approx(metrics["dev"], abs=1e-6)


@pytest.mark.parametrize("changes", [{}, {"memory_len": 0}, {"in_tokens": True, "batch_size": 50}], ids=str)
@pytest.mark.slow
def test_every_token_is_read_once_an_epoch(architecture, reviews, tmp_path, monkeypatch, changes):
    read, ahead = {True: Counter(), False: Counter()}, Collator.ahead

    def counting(self, chains):
        for batches in ahead(self, chains):
            for batch in batches:
                read[self.inputs[0].target is not None].update(batch.token_ids[batch.token_ids > 4].tolist())
            yield batches

    monkeypatch.setattr(Collator, "ahead", counting)
    monkeypatch.setattr("ernie.training.session.report_on", lambda *_: None)  # which reads its mistakes again
    ernie.train(**tiny_flags(architecture, reviews, tmp_path, **{"epoch": 2, "batch_size": 5} | changes))
    for training, path in zip((True, False), reviews, strict=True):
        texts = [line.split("\t")[2].split() for line in path.read_text().splitlines()[1:]]
        assert read[training] == Counter([int(word[1:]) for text in texts for word in text] * 2)


def test_gradients_reach_every_parameter_that_takes_part(architecture, reviews, tmp_path):
    flags = tiny_flags(architecture, reviews, tmp_path, weight_decay=0, warmup_proportion=0, repeat_input=True)
    ernie.train(**flags | {"learning_rate": 0, "max_steps": 1, "checkpoints": tmp_path / "start"})
    ernie.train(**flags)
    before, after = tensors(tmp_path / "start/last"), tensors(tmp_path / "run/last")
    still = {name for name in before if np.array_equal(before[name], after[name])}
    assert still == {name for name in before if "task" in name and architecture == "ernie_doc"}


def test_the_seed_decides_the_run(reviews, tmp_path):
    found = []
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        ernie.train(**tiny_flags("ernie", reviews, tmp_path, random_seed=seed, checkpoints=tmp_path / name))
        found.append((tmp_path / name / "last/model.safetensors").read_bytes())
    assert found[0] == found[1] != found[2]


def test_clipping_uses_the_norm_of_all_gradients(reviews, tmp_path):
    ernie.train(**tiny_flags("ernie", reviews, tmp_path, **NO_DROPOUT, max_steps=1, max_grad_norm=0.01))
    state = ernie.weights.read_tensors(tmp_path / "run/step_1/optimizer.safetensors")
    norm = np.sqrt(sum((value**2).sum() for name, value in state.items() if name.endswith("moment1")))
    assert norm == pytest.approx(0.1 * 0.01, rel=1e-3)  # the first moment is a tenth of the gradient


def test_a_label_decided_only_by_late_text(tmp_path, caplog):
    rows = [(index, index % 2, "w9 " * 28 + f"w{20 + index % 2} " * 14) for index in range(16)]
    files = [write_rows(tmp_path / "late.tsv", rows)] * 2
    flags = tiny_flags("ernie", files, tmp_path, epoch=6, memory_len=0)
    assert ernie.train(**flags)["dev"]["accuracy"] == 1
    assert ernie.train(**flags, max_segments=2, overwrite=True)["dev"]["accuracy"] == 0.5
    assert "--max_segments 2 leaves out 224 of 672 tokens (33.3%)" in caplog.text
    assert "TRAINING FROM RANDOM WEIGHTS" in caplog.text


def test_pairs_an_unlabelled_test_set_and_no_dev_set(architecture, tmp_path):
    rows = [(f"w{5 + index % 2}", "w30 " * (1 + 3 * index), index % 2) for index in range(12)]
    train = write_rows(tmp_path / "pairs.tsv", rows, ("text_a", "text_b", "label"))
    test = write_rows(tmp_path / "test.tsv", [row[:2] for row in rows], ("text_a", "text_b"))
    metrics = ernie.train(**tiny_flags(architecture, (train, None), tmp_path, test_set=test, epoch=15))
    assert metrics == {"test": {"documents": 12}}
    answers = map(json.loads, (tmp_path / "run/test_predictions.jsonl").read_text().splitlines())
    assert [(answer["id"], answer["label"]) for answer in answers] == [(n, str(n % 2)) for n in range(12)]
    with pytest.raises(ernie.InputError, match="takes pairs"):
        ernie.load(tmp_path / "run/best").predict(["w5"])


def test_a_saved_model_keeps_its_head_and_its_reading(reviews, tmp_path, caplog):
    ernie.train(**tiny_flags("ernie", reviews, tmp_path, max_seq_len=10, doc_stride=3))
    again = {"model": tmp_path / "run/best", "epoch": 1, "learning_rate": 0}
    ernie.train(**again, train_set=reviews[0], checkpoints=tmp_path / "same")
    texts = ["w7 w30 " * 20]
    assert ernie.load(tmp_path / "same/best").predict(texts) == ernie.load(tmp_path / "run/best").predict(texts)

    other = write_rows(tmp_path / "other.tsv", [(0, "x", "w5"), (1, "y", "w6"), (2, "z", "w7")])
    ernie.train(**again, train_set=other, checkpoints=tmp_path / "other")
    assert probabilities(ernie.load(tmp_path / "other/best").predict(texts)).shape == (1, 3)
    assert "a new one starts" in caplog.text


def test_scoring_without_training_takes_the_originals_model(tmp_path):
    dev = write_rows(tmp_path / "dev.tsv", [(0, 2, "w5 w6"), (1, 0, "w7 " * 40)])
    flags = {
        "init_checkpoint": FIXTURES / "reference/static/params",
        "vocab_path": VOCABULARY,
        "dev_set": dev,
    }
    metrics = ernie.train(**flags, do_train=False, checkpoints=tmp_path / "run")
    assert metrics == json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["dev"]["documents"] == 2


def test_a_model_remembers_the_column_that_it_was_told_to_read(tmp_path):
    path = write_rows(
        tmp_path / "a.tsv", [("w5", f"w{6 + n % 2}", n % 2) for n in range(8)], ("text", "clause", "label")
    )
    metrics = ernie.train(**tiny_flags("ernie", (path, path), tmp_path, text_column="clause"))
    assert ernie.evaluate(model=tmp_path / "run/best", input=path) == pytest.approx(metrics["dev"])
    plain = write_rows(tmp_path / "b.tsv", [(0, 0, "w6")])
    assert ernie.evaluate(model=tmp_path / "run/best", input=plain)["documents"] == 1


def test_labels_that_are_numbers_are_not_taken_for_ids(tmp_path, caplog):
    first, second = (write_rows(tmp_path / f"{low}.tsv", [(n, low + n, "w5") for n in range(3)]) for low in (1, 0))
    ernie.train(**tiny_flags("ernie", (first, None), tmp_path))
    ernie.train(model=tmp_path / "run/best", train_set=second, checkpoints=tmp_path / "again")
    assert ernie.load(tmp_path / "again").task.labels == ["0", "1", "2", "3"] and "gains '0'" in caplog.text
