import csv
import json
import random
import shutil

import numpy as np
import pytest
from helpers import FIXTURES, probabilities, python, tensors, words, write_rows
from recorded import model_of, run
from sklearn.metrics import f1_score

import ernie
from ernie.models.loading import load_weights
from ernie.tasks import Example
from ernie.tasks.classification import Classification
from ernie.weights import write_tensors

TEXTS = [words(random.Random(count), count) for count in (200, 1, 14, 15, 3, 29, 64, 200, 28)]


@pytest.mark.parametrize(
    "flags", [{}, {"repeat_input": True}, {"memory_len": 0}, {"doc_stride": 5}, {"max_seq_len": 5}], ids=str
)
@pytest.mark.slow
def test_an_answer_depends_on_its_document_alone(trained, flags):
    model = ernie.load(trained / "best", **flags)
    alone = probabilities([model.predict([text])[0] for text in TEXTS])
    padded = ernie.load(trained / "best", max_batch_tokens=50, **flags)
    padded.engine.model.max_padding = 1.0
    for answers in (
        model.predict(TEXTS),
        model.predict(TEXTS[::-1], batch_size=2)[::-1],
        padded.predict(TEXTS),
    ):
        np.testing.assert_allclose(probabilities(answers), alone, rtol=0, atol=1e-5)


def test_the_second_reading_and_memory_change_a_long_documents_answer(trained, architecture):
    variants = ({}, {"memory_len": 0}, {"repeat_input": True}, {"repeat_input": True, "eval_all": True})
    once, forgetful, second, both = (
        probabilities(ernie.load(trained / "best", **flags).predict(TEXTS[5:6])) for flags in variants
    )
    assert np.abs(once - forgetful).max() > 1e-6 and np.abs(once - second).max() > 1e-6
    if architecture == "ernie_doc":  # whose answer is the mean
        power = ernie.load(trained).task.temperature
        once, second, both = (one**power / (one**power).sum() for one in (once, second, both))
        np.testing.assert_allclose(both, (once + second) / 2, atol=1e-6)


def test_a_model_of_the_original_takes_the_mean_of_the_originals_windows():
    source = FIXTURES / "reference/static/params"
    model, memory, found = model_of(load_weights(source)), None, []
    tokens = list(range(5, 25))
    for window in (tokens[0:14], tokens[4:18], tokens[8:20]):  # a memory's length apart
        padding = 14 - len(window)
        ids, mask = [*window, 2, *[0] * padding, 1], [*[1] * (len(window) + 1), *[0] * padding, 1]
        _, logits, memory = run(model, np.array([ids]), np.array([mask]), memory)
        found.append(np.exp(logits.numpy()) / np.exp(logits.numpy()).sum())
    answers = ernie.load(source).predict([" ".join(f"w{token}" for token in tokens)])
    np.testing.assert_allclose(probabilities(answers), np.mean(found, 0), atol=1e-6)


@pytest.mark.slow
def test_two_fresh_processes_agree_on_a_file_with_only_texts(trained, tmp_path):
    path = write_rows(tmp_path / "texts.tsv", [[text] for text in TEXTS], ["text"])
    lines = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)
    command = ("-m", "ernie", "predict", "--model", trained / "best", "--input")
    from_file, from_pipe = (
        python(*command, path, env={"HF_HUB_OFFLINE": "1"}),
        python(*command, "-", input=lines),
    )
    assert from_file.stdout == from_pipe.stdout
    assert [json.loads(line)["id"] for line in from_file.stdout.splitlines()] == list(range(len(TEXTS)))


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_tables_keep_ids_and_run_no_formula(trained, tmp_path, name, delimiter):
    ids = ["007", "=1+1", "@x", "-3", "编号", "+a"]
    path = write_rows(tmp_path / "in.tsv", [(key, "w5") for key in ids], ("id", "text"))
    ernie.predict(model=trained / "best", input=path, output=tmp_path / name)
    with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    assert [row["id"] for row in rows] == ["007", "'=1+1", "'@x", "-3", "编号", "'+a"]
    assert float(rows[0]["probabilities.neg"]) + float(rows[0]["probabilities.pos"]) == pytest.approx(1)


def test_a_bad_row_leaves_the_old_output_as_it_was(trained, tmp_path):
    path = write_rows(tmp_path / "in.tsv", [(0, "w5"), (1, "w6"), (2, " ")], ("id", "text"))
    (tmp_path / "out.jsonl").write_text("old")
    with pytest.raises(ernie.InputError, match="line 4"):
        ernie.predict(model=trained / "best", input=path, output=tmp_path / "out.jsonl", batch_size=1)
    assert {item.name for item in tmp_path.iterdir()} == {"in.tsv", "out.jsonl"}
    assert (tmp_path / "out.jsonl").read_text() == "old"


def test_a_model_without_its_head_is_refused(trained, tmp_path):
    folder = shutil.copytree(trained / "best", tmp_path / "model")
    write_tensors(folder / "model.safetensors", {k: v for k, v in tensors(folder).items() if "classifier" not in k})
    with pytest.raises(ernie.InputError, match="remove its checksum"):
        ernie.load(folder)
    description = json.loads((folder / "config.json").read_text())
    del description["checksums"]["model.safetensors"]
    (folder / "config.json").write_text(json.dumps(description))
    with pytest.raises(ernie.InputError, match=r"head\.classifier"):
        ernie.load(folder)


@pytest.mark.parametrize("texts", ["w5", [""], [None], [["w5", "w6", "w7"]]])
def test_python_callers_get_clear_errors(trained, texts):
    with pytest.raises(ernie.InputError, match="text"):
        ernie.load(trained / "best").predict(texts)


def test_macro_f1_with_a_rare_label_that_is_never_predicted():
    gold = [0] * 8 + [1, 2]
    answers = [{"label": "a", "probabilities": {"a": 0.5, "b": 0.25, "c": 0.25}}] * 10
    metrics = Classification(["a", "b", "c"], "mean").metrics(
        [Example(0, "", None, "abc"[n], "") for n in gold], answers
    )
    assert metrics["macro_f1"] == pytest.approx(8 / 9 / 3) == f1_score(gold, [0] * 10, average="macro")
    assert metrics["loss"] == pytest.approx(1.2 * np.log(2))


def test_explain_covers_the_text(trained):
    [answer] = ernie.load(trained / "best").predict(TEXTS[:1], explain=True)
    assert " ".join(TEXTS[0][part["start"] : part["end"]] for part in answer["segments"]) == TEXTS[0]


def test_evidence_is_the_labels_strongest_segments_without_overlap(trained):
    [answer] = ernie.load(trained / "best", overlap=4).predict(TEXTS[:1], explain=True)
    [(label, passages)] = answer["evidence"].items()
    assert label == answer["label"] and len(passages) > 1
    best = max(answer["segments"], key=lambda segment: segment["score"])
    assert passages[0] == pytest.approx({name: best[name] for name in ("start", "end", "score")})
    assert [one["score"] for one in passages] == sorted((one["score"] for one in passages), reverse=True)
    covered = [place for one in passages for place in range(one["start"], one["end"])]
    assert len(covered) == len(set(covered))


def test_evidence_is_one_column_of_a_table(trained, reviews, tmp_path):
    ernie.predict(model=trained / "best", input=reviews[1], output=tmp_path / "why.csv", explain=True)
    with (tmp_path / "why.csv").open(encoding="utf-8-sig") as file:
        assert all(list(json.loads(row["evidence"])) == [row["label"]] for row in csv.DictReader(file))


def test_top_k_in_a_table(trained, reviews, tmp_path):
    ernie.predict(model=trained / "best", input=reviews[1], output=tmp_path / "top.csv", top_k=1)
    with (tmp_path / "top.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["id", "label", "label_1", "probability_1"] and len({row["label"] for row in rows}) == 2
    assert all(row["label"] == row["label_1"] and float(row["probability_1"]) >= 0.5 for row in rows)
