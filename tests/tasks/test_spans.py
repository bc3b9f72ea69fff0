"""Question answering and entities: their files, their metrics, and spans at awkward places."""

import json
import random

import numpy as np
import pytest
from helpers import FIXTURES, NO_DROPOUT, SHARED, hub_weights, needs_shared, words
from recorded import model_of, run_step
from toys import FILLER, toy_flags, write_lines

import ernie
from ernie.models.loading import load_weights
from ernie.tasks import TASKS
from ernie.tasks.span_qa.scoring import best_scores
from ernie.tasks.token_heads import SpanHead
from ernie.tasks.token_labelling.tags import entities_in, entity_scores
from reader import ReadOptions


def read(task, path, labelled=True, **options):
    return list(TASKS[task].read(str(path), ReadOptions(**options), labelled))


@pytest.mark.parametrize(
    ("found", "accepted", "chinese", "scores"),
    [
        ("The  Eiffel Tower!", ["eiffel tower"], False, (1, 1)),
        ("in 1889 and 1889", ["1889", "March 1889"], False, (0, 0.4)),  # 1 of 4 found, 1 of 1 expected
        ("tower eiffel", ["Eiffel Tower"], False, (0, 1)),
        ("", [], False, (1, 1)),
        ("Paris", [], False, (0, 0)),
        ("", ["Paris"], False, (0, 0)),
        ("《战国无双》。", ["战国无双"], True, (1, 1)),
        ("光荣和Koei", ["光荣", "和光荣"], True, (0, 2 / 3)),  # a run of 2, out of 4 found and 2 expected
        ("国战", ["战国"], True, (0, 0.5)),  # order counts, unlike in English
    ],
)
def test_worked_answers(found, accepted, chinese, scores):
    assert best_scores(found, accepted, chinese) == pytest.approx(scores)


def test_squad_offsets_are_repaired_or_reported(tmp_path, caplog):
    questions = [
        {"id": "a", "question": "q?", "answers": [{"text": "cat", "answer_start": 14}]},
        {"id": "b", "question": "q?", "answers": [{"text": "dog", "answer_start": 0}]},
        {"id": "c", "question": "q?", "answers": [], "is_impossible": True},
        {"id": "d", "question": "q?", "answers": [{"text": 12, "answer_start": 18}]},
    ]
    path = tmp_path / "squad.json"
    path.write_text(json.dumps({"data": [{"paragraphs": [{"context": "a cat saw a cat, 12", "qas": questions}]}]}))
    assert [(one.id, one.label["span"]) for one in read("span_qa", path)] == [
        ("a", [12, 15]),
        ("b", None),
        ("c", None),
        ("d", [17, 19]),
    ]
    assert "2 answer(s) had a wrong offset" in caplog.text and "1 answer(s) are not in their context" in caplog.text


def test_rows_of_questions(tmp_path):
    rows = [
        {"question": "q", "context": "ab cd", "answers": {"text": ["cd"], "answer_start": [3]}},
        {"question_id": 7, "question": "谁", "documents": [{"paragraphs": ["甲", "乙丙"]}], "answers": ["丙"]},
    ]
    assert [(one.id, one.label["span"]) for one in read("span_qa", write_lines(tmp_path / "q.jsonl", rows))] == [
        (0, [3, 5]),
        ("7", [3, 4]),
    ]
    (tmp_path / "q.csv").write_text("Question,Context,Answer\nq,ab cd,cd\nq,,cd\n")
    with pytest.raises(ernie.InputError, match="line 3: `context` is missing"):
        read("span_qa", tmp_path / "q.csv")
    assert [one.label["span"] for one in read("span_qa", tmp_path / "q.csv", skip_bad_rows=True)] == [[3, 5]]


def test_conll_schemes_and_document_markers(tmp_path):
    path = tmp_path / "a.txt"
    path.write_bytes(
        b"-DOCSTART- -X- O\r\n\r\nAda NNP B-PER\r\nKing NNP E-PER\r\n\t\r\n"
        b"in IN O\r\nRome NNP S-LOC\r\n\r\n-DOCSTART- O\r\n\r\nOslo I-LOC"
    )
    assert [(one.text, one.label) for one in read("token_labelling", path)] == [
        ("Ada King\nin Rome", [[0, 8, "PER"], [12, 16, "LOC"]]),
        ("Oslo", [[0, 4, "LOC"]]),
    ]
    path.write_text("北\tB-LOC\n京\tI-LOC\n好\tO\n\n好\tLOC\n", encoding="utf-8")
    with pytest.raises(ernie.InputError, match="line 5"):
        read("token_labelling", path)
    assert read("token_labelling", path, skip_bad_rows=True)[0][1:4] == ("北京好", None, [[0, 2, "LOC"]])


@pytest.mark.parametrize("spans", [[[0, 9, "X"]], [[0, 2, "X"], [1, 3, "Y"]], [[2, 2, "X"]], ["X"], 5])
def test_impossible_spans_are_refused(tmp_path, spans):
    with pytest.raises(ernie.InputError, match="line 1"):
        read("token_labelling", write_lines(tmp_path / "a.jsonl", [{"text": "ab cd", "spans": spans}]))


def test_entity_f1_is_seqevals():
    metrics = pytest.importorskip("seqeval.metrics")
    generator = random.Random(0)
    for roles in ("BI", "BIES"):
        tags = ["O", "O", *(f"{role}-{label}" for role in roles for label in ("X", "long-name"))]
        gold, found = ([generator.choices(tags, k=12) for _ in range(200)] for _ in range(2))
        scores = entity_scores(list(map(entities_in, gold)), list(map(entities_in, found)))
        assert scores == pytest.approx({name: getattr(metrics, f"{name}_score")(gold, found) for name in scores})


@pytest.mark.parametrize(("task", "architecture"), [("span_qa", "ernie_doc"), ("token_labelling", "ernie")])
@pytest.mark.slow
def test_a_span_is_found_wherever_it_lies(task, architecture, tmp_path):
    """Across every boundary of a short document, and at the end of 5,000 tokens."""

    def row(generator, before, after):
        start = len(lead := words(generator, before, *FILLER) + " ")
        text = f"{lead}w10 w11 {words(generator, after, *FILLER)}"
        if task == "span_qa":
            return {"question": "w5", "context": text, "answers": [{"text": "w10 w11", "answer_start": start}]}
        return {"text": text, "spans": [[start, start + 7, "X"]]}

    generator = random.Random(0)
    train = write_lines(tmp_path / "train.jsonl", [row(generator, n % 40, generator.randrange(20)) for n in range(80)])
    dev = write_lines(
        tmp_path / "dev.jsonl", [*(row(generator, n, 40 - n) for n in range(41)), row(generator, 4997, 1)]
    )
    flags = toy_flags(
        task, architecture, tmp_path, **NO_DROPOUT, train_set=train, dev_set=dev, epoch=6, validation_steps=99
    )
    assert ernie.train(**flags)["dev"]["f1"] == 1


def test_the_span_head_matches_the_original():
    case = np.load(FIXTURES / "reference/static/mrc.npz")
    model = model_of(load_weights(FIXTURES / "reference/static/params"))
    head = SpanHead(model.spec.config)
    head.span.set_state_dict({"weight": case["param/cls_mrc_out_w"], "bias": case["param/cls_mrc_out_b"]})
    model.head = head
    for k, mask in enumerate(case["input_mask"].astype(bool)):
        _, logits, _ = run_step(model, case, k, output="span_logits")
        for index, name in enumerate(("start_logits", "end_logits")):
            np.testing.assert_allclose(logits.numpy()[..., index][mask], case[name][k][mask], rtol=0, atol=1e-5)


@pytest.mark.hub
@pytest.mark.slow
def test_a_trained_tagger_finds_the_entities_that_transformers_does():
    hub_weights("dslim/bert-base-NER")
    recorded = json.loads((FIXTURES / "transformers/entities.json").read_text(encoding="utf-8"))
    for answer, expected in zip(
        ernie.load("dslim/bert-base-NER").predict(list(recorded)), recorded.values(), strict=True
    ):
        assert [[one["start"], one["end"], one["label"]] for one in answer["entities"]] == [one[:3] for one in expected]
        assert [one["probability"] for one in answer["entities"]] == pytest.approx(
            [one[3] for one in expected], abs=1e-4
        )


@needs_shared
@pytest.mark.parametrize(
    ("task", "name", "documents", "spans"),
    [
        ("span_qa", "squad/dev-half-v2.0.json", 6078, 6078 - 3168),
        ("span_qa", "cmrc2018/trial.json", 1002, None),
        ("token_labelling", "wnut17/train.conll", 3394, 1975),
        ("token_labelling", "msra_ner/test.conll", 3442, 6190),
        ("intent_slot", "snips/train", 13084, None),
        ("multiple_choice", "c3/c3-m-dev.json", 1991, None),
        ("regression", "glue/STS-B/train.tsv", 5749, None),
        ("pretraining", "wikitext2/test.txt", 60, None),
    ],
)
@pytest.mark.slow
def test_public_files_read_as_their_publishers_count(task, name, documents, spans):
    examples = read(task, SHARED / "data" / name)
    assert len(examples) == documents
    if spans:
        assert (
            sum(len(one.label) if task == "token_labelling" else bool(one.label["span"]) for one in examples) == spans
        )
