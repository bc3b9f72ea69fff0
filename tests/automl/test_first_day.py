"""Learning from the classes' names and from unlabelled documents."""

import json
import random

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from toys import read_lines, topics, write_lines

import ernie
from ernie.automl import search
from ernie.automl.learners import LEARNERS
from ernie.inference.members import Batch
from ernie.linear import self_training
from ernie.linear.self_training import SelfTrainer, WordFeatures
from ernie.tasks import Example
from reader.terms import Words

NAMES = [{"label": f"c{number}", "description": f"w{5 + 4 * number}"} for number in range(3)]  # one of its four words


@pytest.fixture
def words_only(monkeypatch):
    monkeypatch.setattr(search, "LEARNERS", [one for one in LEARNERS if one.name in ("words", "self_trained")])


@pytest.fixture
def flags(tmp_path):
    pool = [{"id": row["id"], "text": row["text"]} for row in topics(240, seed=5)]
    return {
        "label_names": write_lines(tmp_path / "names.jsonl", NAMES),
        "unlabelled_set": write_lines(tmp_path / "pool.jsonl", pool),
        "checkpoints": tmp_path / "run",
    }


def accuracy(folder, rows):
    answers = ernie.load(folder).predict([row["text"] for row in rows])
    return np.mean([answer["label"] == row["label"] for answer, row in zip(answers, rows, strict=True)])


def test_the_pool_teaches_what_the_names_do_not_say_and_no_score_is_claimed(flags, words_only, tmp_path, caplog):
    new = topics(150, seed=1)
    ernie.auto(**flags | {"unlabelled_set": None, "checkpoints": tmp_path / "names"})
    metrics = ernie.auto(**flags, target_precision=0.9)
    assert accuracy(tmp_path / "run", new) > max(0.93, accuracy(tmp_path / "names", new) + 0.05)
    assert not any(answer["accepted"] for answer in ernie.load(tmp_path / "run").predict([row["text"] for row in new]))
    assert "dev" not in metrics and {row["score"] for row in metrics["candidates"]} == {None}
    assert "there is no score" in caplog.text and json.dumps(metrics, allow_nan=False)
    for one in metrics["classes"]:
        assert 0.25 < one["share"] < 0.42
        assert {f"c{int(typical['id'].split('-')[1]) % 3}" for typical in one["typical"]} == {one["label"]}
    assert metrics["classes"][0]["typical"][0]["opening"] in (tmp_path / "run/report.html").read_text()


def test_with_an_encoder_the_stored_model_answers_explains_and_exports(flags, encoder, tmp_path):
    ernie.auto(**flags, model=encoder)
    model, rows = ernie.load(tmp_path / "run"), topics(30, seed=1, signal=0.5)
    assert list(model.members) == ["frozen"] and accuracy(tmp_path / "run", rows) > 0.9
    [answer] = model.predict([rows[0]["text"]], explain=True)
    assert list(answer) == ["id", "label", "probabilities", "evidence", "segments", "in_scope", "scope_score"]


def test_a_named_class_without_examples_is_still_predicted(flags, words_only, tmp_path, caplog):
    labelled = [row for row in topics(150, seed=2) if row["label"] != "c2"]
    ernie.auto(**flags, train_set=write_lines(tmp_path / "train.jsonl", labelled))
    assert accuracy(tmp_path / "run", [row for row in topics(150, seed=1) if row["label"] == "c2"]) > 0.85
    assert "No document has the label(s) 'c2'" in caplog.text


def test_a_few_labels_overrule_names_that_mislead(flags, words_only, tmp_path):
    write_lines(flags["label_names"], [one | {"label": f"C{(n + 1) % 3}"} for n, one in enumerate(NAMES)])
    metrics = ernie.auto(**flags, train_set=write_lines(tmp_path / "train.jsonl", topics(15, seed=2)))
    assert accuracy(tmp_path / "run", [row | {"label": row["label"].upper()} for row in topics(90, seed=1)]) > 0.9
    assert "dev" not in metrics  # none could be spared


def test_random_labels_give_chance_though_the_pool_has_near_copies_of_them(flags, words_only, tmp_path):
    generator, rows = random.Random(0), topics(90, signal=0)
    copies = [{"text": f"{row['text']} w{9 + copy}"} for row in rows for copy in range(3)]
    write_lines(flags["unlabelled_set"], copies + [{"text": row["text"]} for row in topics(60, seed=7, signal=0)])
    labelled = [row | {"label": f"c{generator.randrange(3)}"} for row in rows]
    metrics = ernie.auto(**flags, train_set=write_lines(tmp_path / "train.jsonl", labelled), do_val=False)
    assert "self_trained" in [row["name"] for row in metrics["candidates"]]
    assert max(row["score"] for row in metrics["candidates"]) < 0.52


@pytest.mark.parametrize("labelled", [0, 240])
def test_near_duplicates_in_the_pool_do_not_make_new_documents_strangers(labelled, flags, words_only, tmp_path):
    def with_own_words(seed):
        return [
            row | {"text": f"{row['text']} a{seed}x{n} b{seed}x{n}"} for n, row in enumerate(topics(240, seed=seed))
        ]

    rows = with_own_words(5)
    write_lines(flags["unlabelled_set"], [{"text": row["text"] + end} for row in rows for end in (" w99", " w98")])
    ernie.auto(**flags, train_set=write_lines(tmp_path / "train.jsonl", rows) if labelled else None)
    answers = ernie.load(tmp_path / "run").predict([row["text"] for row in with_own_words(1)])
    assert np.mean([not answer["in_scope"] for answer in answers]) < 0.1


@pytest.mark.parametrize("task", [None, "multi_label"])
def test_in_one_sheet_the_rows_with_a_blank_label_are_the_pool(task, flags, words_only, tmp_path, caplog):
    rows = [row | {"label": row["label"] * (n < 12)} for n, row in enumerate(topics(150))]
    ernie.auto(**flags, train_set=write_lines(flags["unlabelled_set"], rows), task=task)
    assert "12 labelled and 138 unlabelled" in caplog.text and "skipped" not in caplog.text


def test_parents_and_none_of_these_are_no_classes_without_examples(flags, words_only, tmp_path):
    paths = ["a > c0", "a>c1", "b > c2"]
    named = [one | {"label": path} for one, path in zip(NAMES, paths, strict=True)]
    write_lines(flags["label_names"], named + [{"label": name, "description": ""} for name in ("a", "None of these")])
    ernie.auto(**flags, hierarchy_separator=" > ")
    assert ernie.load(tmp_path / "run").task.labels == ["a > c0", "a > c1", "b > c2"]


def test_it_says_when_the_pool_or_the_scope_has_no_effect(flags, words_only, tmp_path, caplog, monkeypatch):
    ernie.auto(**flags | {"unlabelled_set": None}, out_of_scope_rate=0.1)
    assert "nothing is marked" in caplog.text
    ernie.auto(**flags, train_set=write_lines(tmp_path / "all.jsonl", topics(240, seed=5)), overwrite=True)
    assert "--train_set has all its documents" in caplog.text
    monkeypatch.setattr("ernie.automl.self_training.MAX_LABELLED", 60)
    ernie.auto(**flags, train_set=write_lines(tmp_path / "many.jsonl", topics(90)), overwrite=True)
    assert "--unlabelled_set has no effect, since more than" in caplog.text


def test_balanced_weights_do_not_favour_a_class_without_examples(flags, words_only, tmp_path):
    labelled = write_lines(tmp_path / "train.jsonl", [row for row in topics(90) if row["label"] != "c2"])
    ernie.auto(**flags, train_set=labelled, class_weights="balanced")
    assert ernie.load(tmp_path / "run").task.class_weights[2] == 1


def test_names_without_words_are_refused(flags):
    write_lines(flags["label_names"], [{"label": number} for number in range(3)])
    with pytest.raises(ernie.InputError, match="no words to learn from"):
        ernie.auto(**flags)


def test_several_labels_from_names(flags, words_only, tmp_path):
    ernie.auto(**flags, task="multi_label")
    rows = topics(60, seed=1, signal=0.5)
    answers = ernie.load(tmp_path / "run").predict([row["text"] for row in rows])
    assert np.mean([row["label"] in answer["labels"] for row, answer in zip(rows, answers, strict=True)]) > 0.9
    assert np.mean([len(answer["labels"]) for answer in answers]) < 1.4


def test_suggest_proposes_labels_on_the_first_day(flags, words_only, tmp_path):
    ernie.suggest(
        label_names=flags["label_names"], input=flags["unlabelled_set"], count=20, output=tmp_path / "o.jsonl"
    )
    rows = read_lines(tmp_path / "o.jsonl")
    assert len(rows) == 20 and {row["label"] for row in rows} == {""}
    assert sum(row["suggested"] == f"c{int(row['id'].split('-')[1]) % 3}" for row in rows) >= 17


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"label_names": None}, "if there are no labels yet, --label_names"),
        ({"task": "regression"}, "cannot be learnt from names alone"),
        ({"train_set": [{"text": f"w{n}", "label": n % 2} for n in range(9)]}, "names none of the labels"),
        ({"out_of_scope_label": "other"}, "no document has it"),
    ],
)
def test_mistakes(changes, message, flags, tmp_path):
    if "train_set" in changes:
        changes = {"train_set": write_lines(tmp_path / "train.jsonl", changes["train_set"])}
    with pytest.raises(ernie.InputError, match=message):
        ernie.auto(**flags | changes)


def test_other_names_are_another_run(flags, words_only):
    ernie.auto(**flags)
    write_lines(flags["label_names"], [one | {"description": "w99"} for one in NAMES])
    with pytest.raises(ernie.InputError, match="the names was"):
        ernie.auto(**flags)


@pytest.fixture
def trainer():
    examples = [Example(0, row["text"], None, None, "") for row in topics(40, signal=0.5)]
    examples += [Example(0, one["description"], None, None, "") for one in NAMES]
    vectors = np.random.default_rng(0).normal(size=(43, 6)).astype(np.float32)
    return SelfTrainer(WordFeatures.of(Words.of(examples), 3), 3, vectors), examples[:40], vectors[:40]


def test_a_round_gives_each_document_the_score_of_a_ridge_fitted_without_it(trainer):
    trainer, targets = trainer[0], np.random.default_rng(1).normal(size=(43, 3)).astype(np.float32)
    likeness, found, others = trainer._likeness(slice(None)), trainer._fitted(targets), np.arange(1, 43)
    ridge = KernelRidge(alpha=self_training.STRENGTH, kernel="precomputed")
    ridge.fit(likeness[others][:, others], (targets - targets.mean(0))[others])
    np.testing.assert_allclose(found.scores[:1], ridge.predict(likeness[:1, others]), atol=1e-4)


def test_the_word_model_and_the_head_add_up_to_the_guess(trainer):
    trainer, examples, vectors = trainer
    guess = trainer._first_guess(np.arange(6), np.eye(3, dtype=np.float32)[[0, 1, 2] * 2], np.arange(6, 40))
    words, head = trainer.models(guess)
    found = words.scores(Batch(examples).words) + vectors @ head.weights + head.bias
    np.testing.assert_allclose(found, guess.scores[:40], atol=1e-4)
