"""Flags whose effect no other test shows."""

import json

import pytest
import ranks
from helpers import FIXTURES, assert_same_weights, events, tensors, tiny_flags
from toys import toy_flags, write_lines

import ernie
from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.span_qa import SpanQA
from ernie.training import loop


@pytest.mark.parametrize("stratify", [True, False])
def test_stratify_gives_every_step_both_classes_alike(stratify, reviews, tmp_path, monkeypatch):
    positives, documents = [], loop.Plan.documents

    def noting(plan, step):
        positives.append(int((documents(plan, step) % 2).sum()))
        return documents(plan, step)

    monkeypatch.setattr(loop.Plan, "documents", noting)
    ernie.train(**tiny_flags("ernie", reviews, tmp_path, stratify=stratify, batch_size=4))
    assert (set(positives) == {2}) == stratify


def test_save_minutes_writes_checkpoints_between_save_steps(reviews, tmp_path):
    ernie.train(**tiny_flags("ernie", reviews, tmp_path, save_minutes=1e-9))
    assert [line["step"] for line in events(tmp_path / "run", "checkpoint")] == [1, 2, 3, 4]


def test_init_pretraining_params_is_model(reviews, tmp_path):
    source = FIXTURES / "reference/static"
    for flag in ("model", "init_pretraining_params"):
        ernie.train(**{flag: source}, train_set=reviews[0], max_steps=1, checkpoints=tmp_path / flag)
    assert_same_weights(tensors(tmp_path / "model/last"), tensors(tmp_path / "init_pretraining_params/last"))
    with pytest.raises(ernie.InputError, match="two names for one flag"):
        ernie.train(model="other", init_pretraining_params=source, train_set=reviews[0])


def test_do_val(reviews, tmp_path):
    flags = tiny_flags("ernie", reviews, tmp_path, max_steps=1)
    assert ranks.train(flags | {"do_val": False}) == {} and not events(tmp_path / "run", "eval")
    with pytest.raises(ernie.InputError, match="--do_val true needs a file"):
        ernie.train(**flags | {"do_val": True, "dev_set": None})


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """Scores rows with a barely trained question answering model, under these flags."""
    folder = tmp_path_factory.mktemp("qa")
    ernie.train(**toy_flags("span_qa", "ernie", folder, max_steps=1, dev_set=None))

    def run(question="w5", context="w6 w7 w8 w9 w10", answer="w7", **flags):
        rows = write_lines(folder / "rows.jsonl", [{"question": question, "context": context, "answer": answer}])
        metrics = ernie.train(model=folder / "span_qa", dev_set=rows, checkpoints=folder / "scored", **flags)
        return metrics["dev"], json.loads((folder / "scored/dev_predictions.jsonl").read_text())["n_best"]

    return run


def test_n_best_size_and_max_answer_length(reader):
    assert len(reader()[1]) == 15 and len(reader(n_best_size=3)[1]) == 3
    assert sorted(one["answer"] for one in reader(max_answer_length=1)[1]) == ["w10", "w6", "w7", "w8", "w9"]


def test_max_query_length_truncates_the_question(reader):
    assert reader("w5 w20 w21", max_query_length=1)[1] == reader("w5")[1] != reader("w5 w20 w21")[1]


def test_for_cn_scores_by_characters():
    example = Example(0, "Where?", "北京大学", {"answers": ["北京大学"]}, "")
    tasks = [SpanQA().checked_against(TrainOptions(for_cn=flag)) for flag in (True, False, None)]
    scores = [task.metrics([example], [{"answer": "北京"}])["f1"] for task in tasks]
    assert scores == [pytest.approx(2 / 3), 0, 0]
