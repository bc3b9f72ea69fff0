"""How a classifier's segments become one answer."""

import random

import numpy as np
import pytest
import ranks
from helpers import NO_DROPOUT, assert_same_weights, probabilities, tensors, tiny_flags, words, write_rows

import ernie


def write_verdicts(path, count, seed):
    """Three segments of 14 tokens. Each leans to a label, and only the last one's counts."""
    generator, rows = random.Random(seed), []
    for index in range(count):
        leanings = [generator.randrange(2) for _ in range(3)]
        text = " ".join(words(generator, 14, 5 + 4 * leaning, 9 + 4 * leaning) for leaning in leanings)
        rows.append((index, leanings[-1], text))
    return write_rows(path, rows)


@pytest.fixture
def results(tmp_path):
    return write_verdicts(tmp_path / "train.tsv", 96, 0), write_verdicts(tmp_path / "dev.tsv", 40, 1)


@pytest.mark.slow
def test_attention_finds_the_segment_that_decides_where_the_mean_cannot(results, tmp_path):
    flags = tiny_flags("ernie", results, tmp_path, **NO_DROPOUT, memory_len=0, epoch=3)
    assert ernie.train(**flags, combine="attention")["dev"]["accuracy"] == 1
    best, scoring = tmp_path / "run/best", {"dev_set": results[1], "checkpoints": tmp_path / "scored"}
    assert ernie.train(model=best, combine="mean", **scoring)["dev"]["accuracy"] < 0.9

    pytest.importorskip("paddle2onnx")
    ernie.export(model=best, output=tmp_path / "export")
    assert ernie.evaluate(model=tmp_path / "export", input=results[1])["accuracy"] == 1


@pytest.mark.parametrize("method", ["mean", "length"])
def test_the_answer_is_the_average_of_the_explained_segments(method, reviews, tmp_path):
    ernie.train(**tiny_flags("ernie", (reviews[0], None), tmp_path, combine=method, doc_stride=14))
    [answer] = ernie.load(tmp_path / "run").predict([words(random.Random(0), 14 + 3)], explain=True)
    scores = [segment["score"] for segment in answer["segments"]]
    expected = np.average(scores, weights={"mean": [1, 1], "length": [14 + 2, 3 + 2]}[method])
    assert answer["probabilities"][answer["label"]] == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_attention_learns_the_same_however_the_work_is_split(reviews, tmp_path, monkeypatch):
    flags = tiny_flags("ernie", reviews, tmp_path, **NO_DROPOUT, combine="attention", memory_len=0, learning_rate=1e-3)
    ernie.train(**flags)
    ranks.launch(2, [flags | {"batch_size": 3, "checkpoints": tmp_path / "ranks"}], tmp_path)
    monkeypatch.setattr("ernie.training.gradients.worker_count", lambda *_: 2)
    ernie.train(**flags | {"max_batch_tokens": 16, "checkpoints": tmp_path / "threads"})

    texts = [words(random.Random(0), count) for count in (3, 40)]
    expected = probabilities(ernie.load(tmp_path / "run/last").predict(texts))
    for name in ("ranks", "threads"):
        assert_same_weights(tensors(tmp_path / name / "last"), tensors(tmp_path / "run/last"), 1e-5)
        found = probabilities(ernie.load(tmp_path / name / "last").predict(texts))
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_attention_that_was_never_learned_is_refused(reviews, tmp_path):
    ernie.train(**tiny_flags("ernie", reviews, tmp_path, combine="mean", max_steps=1))
    with pytest.raises(ernie.InputError, match="has not learned any"):
        ernie.train(model=tmp_path / "run/best", dev_set=reviews[1], combine="attention", checkpoints=tmp_path / "b")
