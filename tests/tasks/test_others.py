import json

import numpy as np
import pytest
import ranks
from helpers import FIXTURES, events, hub_weights, tiny_flags, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from recorded import model_of, paddle, run
from sklearn.metrics import f1_score
from toys import toy_flags, write_lines

import ernie
from ernie.tasks import TASKS, Example
from ernie.tasks.multi_label import MultiLabel
from ernie.tasks.pretraining.task import ORDERS, _masked, _shuffled
from ernie.tasks.punctuation import Punctuation
from ernie.tasks.regression import Regression
from reader import ReadOptions


def read(task, path, labelled=True):
    return list(TASKS[task].read(str(path), ReadOptions(), labelled))


def labelled(labels):
    return [Example(n, "", None, label, "") for n, label in enumerate(labels)]


@pytest.mark.parametrize("scale", [1.0, 0.1], ids=["mixed", "all negative"])
def test_multi_label_metrics_are_scikit_learns(scale):
    generator, names = np.random.default_rng(0), np.array(list("abcde"))
    gold = generator.random((80, 5)) < [0.5, 0.3, 0.1, 0.02, 0]
    chances = scale * (0.3 * gold + 0.6 * generator.random(gold.shape))
    task, examples = (
        MultiLabel(names.tolist(), "mean", False, [0.5] * 5),
        labelled([names[row].tolist() for row in gold]),
    )
    answers = [{"probabilities": dict(zip(names, row, strict=True))} for row in chances]
    before = task.metrics(examples, answers)
    tuned, answers = task.tuned(examples, answers)
    after, found = tuned.metrics(examples, answers), [np.isin(names, answer["labels"]) for answer in answers]
    for average in ("micro", "macro"):
        assert before[f"{average}_f1"] == pytest.approx(
            f1_score(gold, chances >= 0.5, average=average, zero_division=0)
        )
        assert after[f"{average}_f1"] == pytest.approx(
            f1_score(gold, np.array(found), average=average, zero_division=0)
        )
    best = max(f1_score(gold[:, 0], chances[:, 0] >= cut) for cut in chances[:, 0])
    assert f1_score(gold[:, 0], np.array(found)[:, 0]) == pytest.approx(best)


def test_several_labels_in_a_cell(tmp_path):
    path = write_rows(tmp_path / "a.tsv", [(0, "b, a", "x"), (1, "a;c|1.0", "y"), (2, "", "z"), (3, '["b", "a"]', "w")])
    assert [one.label for one in read("multi_label", path)] == [["a", "b"], ["1", "a", "c"], [], ["a", "b"]]


def test_regression_metrics_and_a_label_that_is_no_number():
    task = Regression("mean")
    metrics = task.metrics(labelled(["1", "2", "3", "10"]), [{"value": value} for value in (1, 3, 2, 4)])
    assert metrics["spearman"] == pytest.approx(0.8) and metrics["rmse"] == pytest.approx(9.5**0.5)
    assert metrics["pearson"] == pytest.approx(np.corrcoef([1, 2, 3, 10], [1, 3, 2, 4])[0, 1])
    with pytest.raises(ernie.InputError, match="not a number"):
        task.check(*labelled(["1,5"]))


@pytest.mark.parametrize(
    ("text", "bare", "marks", "cases"),
    [
        (
            "Well, NASA paid 3.14 dollars?! Yes.",
            "well nasa paid 3.14 dollars yes",
            [",", "", "", "", "?", "."],
            [1, 2, 0, 0, 0, 1],
        ),
        ('He said "go." Then , left .', 'he said "go" then left', ["", "", ".", ",", "."], [1, 0, 0, 1, 0]),
        ("你好，Ada。好！", "你好ada好", ["", "，", "。", "！"], [0, 0, 1, 0]),
    ],
)
def test_punctuation_makes_its_own_labels(tmp_path, text, bare, marks, cases):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    [example] = read("punctuation", tmp_path / "a.txt")
    assert (example.text, example.label) == (bare, {"marks": marks, "cases": cases})


@settings(derandomize=True, deadline=None, database=None)
@given(st.text('aB3 ,.?"你。\n', min_size=1).filter(str.strip))
def test_stripping_punctuation_loses_no_letter(text):
    bare = Punctuation(["", "."]).example_of(text, 0).text
    assert [c for c in bare if c.isalnum()] == [c for c in text.lower() if c.isalnum()]


@pytest.mark.parametrize(
    ("text", "documents"),
    [
        ("a\nb\n", ["a", "b"]),
        ("a\nb\n\nc\n", ["a\nb", "c"]),
        (" \n = A = \n \n x\n = 1 = \n \n y\n \n = B = \n", [" = A = \n x\n = 1 = \n y", " = B = "]),
        ("id\ttext\n1\ta\n", ["a"]),
    ],
)
def test_plain_text_documents(tmp_path, text, documents):
    (tmp_path / "a.txt").write_text(text)
    assert [one.text for one in read("pretraining", tmp_path / "a.txt")] == documents


def test_choices_by_text_number_or_letter(tmp_path):
    row = {"question": "q", "choices": ["2", "0", "x"]}
    path = write_lines(
        tmp_path / "a.jsonl", [row | right for right in ({"answer": "0"}, {"label": 0}, {"answer": "C"})]
    )
    assert [one.label for one in read("multiple_choice", path)] == [1, 0, 2]
    with pytest.raises(ernie.InputError, match=r"line 1.*not one of the choices"):
        read("multiple_choice", write_lines(path, [row | {"label": 3}]))


def test_an_intent_folder_whose_files_disagree(tmp_path):
    for name, text in {"seq.in": "play jazz\nstop now\n", "seq.out": "O B-genre\nO\n", "label": "Play\nStop\n"}.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ernie.InputError, match=r"seq.in, line 2: there are 2 words"):
        read("intent_slot", tmp_path)


def test_masking_and_shuffling():
    tokens, generator = np.arange(10, 4010), np.random.default_rng(0)
    hidden, asked = _masked(tokens, 3, generator)
    assert (asked >= 0).mean() == 0.15 and (hidden == tokens)[asked < 0].all() and (asked == tokens)[asked >= 0].all()
    assert (hidden[asked >= 0] == 3).mean() == pytest.approx(0.8, abs=0.05)
    seen = set()
    for _ in range(2000):
        shuffled, order = _shuffled(tokens[:9], generator)
        assert (
            sorted(shuffled) == tokens[:9].tolist()
            and (list(ORDERS[order]) == sorted(ORDERS[order])) == (shuffled == tokens[:9]).all()
        )
        seen.add(order)
    assert len(seen) == 33


@pytest.mark.parametrize("tokenizer", ["SentencepieceTokenizer", "CharTokenizer"])
def test_pretraining_from_scratch_fine_tunes(tokenizer, reviews, tmp_path):
    flags = toy_flags("pretraining", "ernie_doc", tmp_path, vocab_path=None, tokenizer=tokenizer, epoch=4)
    ernie.train(**flags | {"weight_sharing": tokenizer == "CharTokenizer"})
    losses = [line["loss"] for line in events(flags["checkpoints"], "eval")]
    assert losses[-1] < losses[0]
    [answer] = ernie.load(flags["checkpoints"]).predict(["w5 [MASK] w5"])
    assert [(mask["start"], len(mask["tokens"])) for mask in answer["masks"]] == [(3, 5)]
    tuned = tiny_flags(
        "ernie_doc", reviews, tmp_path, ernie_config_path=None, vocab_path=None, model=flags["checkpoints"]
    )
    assert "accuracy" in ernie.train(**tuned)["dev"]
    assert json.loads((tmp_path / "run/best/config.json").read_text())["task"]["name"] == "classification"


@pytest.mark.hub
@pytest.mark.slow
def test_a_trained_masked_lm_matches_transformers():
    name, recorded = "google-bert/bert-base-uncased", np.load(FIXTURES / "transformers/masked_lm.npz")
    [states], _, _ = run(model_of(hub_weights(name)), recorded["ids"], np.ones_like(recorded["ids"]))
    model = ernie.load(name)
    logits = model.engine.model.head.masked_lm(paddle.to_tensor(states)).numpy()
    np.testing.assert_allclose(logits[:, ::61], recorded["logits"], rtol=0, atol=1e-4)
    masks = model.predict([str(recorded["text"])])[0]["masks"]
    assert [model.spec.tokenizer.convert_tokens_to_ids(mask["tokens"]) for mask in masks] == recorded[
        "top_ids"
    ].tolist()
    np.testing.assert_allclose([mask["probabilities"] for mask in masks], recorded["top"], atol=1e-4)


def test_slots_as_tags_beside_a_text(tmp_path):
    row = {"text": "play jazz", "tokens": ["play", "jazz"], "slots": ["O", "B-genre"], "label": "Play"}
    path = write_lines(tmp_path / "a.jsonl", [row])
    assert read("intent_slot", path)[0].label == {"intent": "Play", "slots": [[5, 9, "genre"]]}
    assert read("intent_slot", path, labelled=False)[0].text == "play jazz"


def test_a_stray_blank_line_and_a_word_like_a_tag_change_nothing(tmp_path):
    (tmp_path / "a.txt").write_text("send an E-mail\n\n" + "more text\n" * 200)
    assert len(read("token_labelling", tmp_path / "a.txt", labelled=False)) == 201


def test_a_named_column_wins_and_must_exist(tmp_path):
    path = str(write_lines(tmp_path / "a.jsonl", [{"tokens": ["a"], "tags": ["B-X"], "chunks": ["B-Y"]}]))
    assert next(TASKS["token_labelling"].read(path, ReadOptions(label_column="chunks"), True)).label == [[0, 1, "Y"]]
    with pytest.raises(ernie.InputError, match="not among the columns"):
        next(TASKS["token_labelling"].read(path, ReadOptions(label_column="chunk"), True))


def test_a_test_set_is_labelled_throughout_or_not_at_all(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [{"text": "a"}, {"text": "b", "spans": [[0, 1, "X"]]}])
    with pytest.raises(ernie.InputError, match=r"line 2: .*the first has none"):
        read("token_labelling", path, labelled=None)


def test_a_checkpoint_with_tuned_thresholds_resumes(tmp_path):
    flags = toy_flags("multi_label", "ernie", tmp_path, epoch=2)
    ranks.train(flags | {"faults": {"stop_after": 3}})
    ernie.train(**flags, init_checkpoint=flags["checkpoints"] / "step_3")
    assert [line["step"] for line in events(flags["checkpoints"], "start")] == [0, 3]
