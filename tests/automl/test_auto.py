import json
import random
import shutil

import numpy as np
import pytest
from exports import pdf
from helpers import as_arguments, events, probabilities, python, words
from toys import assert_alike, read_lines, topics, write_lines

import ernie
from ernie.automl import encoders, sampling
from ernie.automl.blending import choose
from ernie.automl.budget import Speed
from ernie.automl.data import arrange
from ernie.automl.learners import frozen, tuned
from ernie.automl.stages import Candidate
from ernie.cli import main
from ernie.inference.members import Batch
from ernie.linear import stacking
from ernie.options import TrainOptions
from ernie.tasks import Example
from ernie.tasks.classification import Classification
from ernie.training.signals import Interrupted
from reader import read_records
from reader.segments import spread_order


@pytest.fixture
def flags(encoder, tmp_path):
    path = write_lines(tmp_path / "train.jsonl", topics(60))
    return {"train_set": path, "model": encoder, "checkpoints": tmp_path / "run", "time_limit": 200}


def keep_every_member(monkeypatch):
    for name in ("MIN_SHARE", "MIN_EXPENSIVE_SHARE", "MIN_GAIN"):
        monkeypatch.setattr(stacking, name, -np.inf)


def members(folder):
    return list(json.loads((folder / "best/config.json").read_text())["blend"])


@pytest.fixture(scope="module")
def blend(encoder, tmp_path_factory):
    """A finished run with every kind of member, and a dev set."""
    folder = tmp_path_factory.mktemp("blend")
    train, dev = (write_lines(folder / f"{seed}.jsonl", topics(count, seed=seed)) for seed, count in ((0, 45), (1, 30)))
    with pytest.MonkeyPatch.context() as patch:
        keep_every_member(patch)
        patch.setattr(tuned, "FOLDS", 2)
        metrics = ernie.auto(train_set=train, dev_set=dev, model=encoder, checkpoints=folder / "run")
    return folder / "run", dev, metrics


def test_the_run_folder_is_as_trains_and_its_model_scores_as_reported(blend, tmp_path):
    run, dev, metrics = blend
    expected = {"best", "last", "metrics.json", "events.jsonl", "report.html", "run.json", "dev_predictions.jsonl"}
    assert {path.name for path in run.iterdir()} - {".lock"} == expected
    assert members(run) == ["words", "word_vectors", "frozen", "tuned"] and metrics["dev"]["accuracy"] > 0.85
    assert [row["name"] for row in metrics["candidates"]] == ["tfidf", *members(run), "blend"]
    assert {path.suffix for path in (run / "best").rglob("*.*")} <= {".json", ".safetensors", ".txt"}
    assert not any(str(run.parents[1]) in path.read_text() for path in run.rglob("*.json*"))
    assert_alike(ernie.evaluate(model=shutil.copytree(run / "best", tmp_path / "moved"), input=dev), metrics["dev"])


def test_an_export_and_the_server_give_the_same_answers_and_evidence(blend, tmp_path):
    pytest.importorskip("paddle2onnx")
    from concurrent.futures import ThreadPoolExecutor

    from fastapi.testclient import TestClient

    from ernie.inference.serving.app import build_app
    from ernie.inference.serving.options import ServerOptions

    texts = [row["text"] for row in topics(3, seed=2, length=200)]
    expected = ernie.load(blend[0]).predict(texts, explain=True)
    assert [list(answer["evidence"]) for answer in expected] == [["c0"], ["c1"], ["c2"]]
    ernie.export(model=blend[0] / "best", output=tmp_path / "export")
    app = build_app(ernie.load(tmp_path / "export"), thread := ThreadPoolExecutor(1), ServerOptions())
    with thread, TestClient(app) as client:
        assert_alike(client.post("/predict", json={"texts": texts, "explain": True}).json()["predictions"], expected)


@pytest.mark.parametrize("damage", ["model.safetensors", "frozen/config.json", "tuned/model.safetensors"])
def test_a_damaged_blend_is_refused(blend, damage, tmp_path):
    (shutil.copytree(blend[0] / "best", tmp_path / "best") / damage).write_text("{}")
    with pytest.raises(ernie.InputError, match=damage.split("/")[0]):
        ernie.load(tmp_path / "best")


@pytest.mark.parametrize("max_segments", [None, 2])
def test_the_stored_frozen_member_scores_as_its_vectors_did(max_segments, flags, monkeypatch, tmp_path):
    keep_every_member(monkeypatch)
    monkeypatch.setattr(tuned.TunedEncoder, "applies", lambda *_: False)
    monkeypatch.setattr(frozen.FrozenPass, "best_limit", lambda _: max_segments)
    chosen, best_head = [], frozen._best_head
    monkeypatch.setattr(frozen, "_best_head", lambda *given: chosen.extend(best_head(*given)) or chosen)
    rows = topics(30, length=70)
    ernie.auto(**flags | {"train_set": write_lines(tmp_path / "long.jsonl", rows)}, do_val=False, combine="mean")
    batch, (vectors, head) = Batch([Example(0, row["text"], None, None, "") for row in rows]), chosen
    served = ernie.load(tmp_path / "run").members["frozen"].decision_function(batch)
    np.testing.assert_allclose(served, vectors.means() @ head.fit.weights + head.fit.bias, atol=1e-3)


def test_the_reported_score_is_not_flattered_by_noise_or_copies_even_with_encoders(
    flags, monkeypatch, tmp_path, caplog
):
    keep_every_member(monkeypatch)
    monkeypatch.setattr(tuned, "FOLDS", 2)
    rows = topics(150, classes=2, signal=0)
    write_lines(flags["train_set"], rows * 2 + [row | {"text": f"{row['text']} ref {n}"} for n, row in enumerate(rows)])
    metrics = ernie.auto(**flags, dev_fraction=0.4)
    assert members(tmp_path / "run") == ["words", "word_vectors", "frozen", "tuned"]
    assert metrics["dev"]["documents"] == 180 and metrics["dev"]["accuracy"] < 0.68
    assert max(row["score"] for row in metrics["candidates"]) < 0.68
    assert "no better than a constant answer" in caplog.text and "450 rows are 150 independent" in caplog.text


def test_a_short_limit_gives_words_says_what_more_would_buy_and_needs_no_paddle(flags, tmp_path):
    script = "import sys; from ernie.cli import main; sys.exit(main(sys.argv[1:]) or 'paddle' in sys.modules)"
    done = python("-c", script, "auto", *as_arguments(flags | {"time_limit": 1}))
    assert done.returncode == 0, done.stderr
    assert "try --time_limit" in done.stderr and "Words and characters" in done.stderr
    assert json.loads(done.stdout)["dev"]["accuracy"] > 0.7 and members(tmp_path / "run") == ["words"]


def test_without_a_hub_the_word_models_are_the_result(flags, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(encoders, "MULTILINGUAL", "ernie-3.0-nano-zh")
    monkeypatch.setattr("ernie.weights.sources.PUBLISHED_ON_HUB", {})
    ernie.auto(**flags | {"model": None})
    assert "No encoder was used" in caplog.text and members(tmp_path / "run") == ["words"]


def test_ctrl_c_loses_only_the_stage_in_hand(flags, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    keep_every_member(monkeypatch)
    monkeypatch.setattr(tuned, "FOLDS", 2)
    whole = ernie.auto(**flags | {"checkpoints": tmp_path / "whole"})
    for owner, name in ((frozen, "read_frozen"), (tuned._Tuning, "_scores")):
        with monkeypatch.context() as patch, pytest.raises(Interrupted, match="best model so far"):
            patch.setattr(owner, name, interrupt)
            ernie.auto(**flags)
        assert ernie.load(tmp_path / "run").predict(["w5 w6 w7"])[0]["label"] == "c0"
    resumed = ernie.auto(**flags)["dev"]
    assert_alike(resumed, whole["dev"])
    stages = [[line["name"] for line in events(tmp_path / name, "stage")] for name in ("run", "whole")]
    assert stages[0] == stages[1] and stages[0][-2:] == ["frozen", "tuned"]
    assert ernie.auto(**flags)["dev"] == resumed and len(events(tmp_path / "run", "start")) == 3
    with pytest.raises(ernie.InputError, match="--time_limit was 200"):
        ernie.auto(**flags | {"time_limit": 300})
    with pytest.raises(ernie.InputError, match="was ernie auto and is now ernie train"):
        ernie.train(**{key: flags[key] for key in list(flags)[:3]})


def test_a_clause_in_a_long_document_is_found_and_shown(flags, tmp_path):
    generator, clauses = random.Random(0), {"audit": "w5 w6 w7 w8", "renewal": "w9 w10 w11 w12"}

    def contract():
        labels = [name for name in clauses if generator.random() < 0.5]
        parts = [words(generator, 100, 5, 128) for _ in range(6)] + [clauses[name] for name in labels]
        return {"text": " ".join(generator.sample(parts, len(parts))), "labels": labels}

    write_lines(flags["train_set"], [contract() for _ in range(120)])
    assert ernie.auto(**flags | {"time_limit": 7})["dev"]["micro_f1"] > 0.85
    rows = [contract() for _ in range(20)]
    answers = ernie.load(tmp_path / "run").predict([row["text"] for row in rows], explain=True)
    shown = [
        clauses[label] in row["text"][passages[0]["start"] : passages[0]["end"]]
        for row, answer in zip(rows, answers, strict=True)
        for label, passages in answer["evidence"].items()
    ]
    assert len(shown) > 10 and np.mean(shown) > 0.8


@pytest.mark.parametrize("kind", ["regression", "multi_label", "pairs", "max"])
def test_every_stage_runs_on_every_kind_of_data(kind, flags, monkeypatch, tmp_path):
    keep_every_member(monkeypatch)
    monkeypatch.setattr(tuned, "FOLDS", 2)
    change = {
        "regression": lambda n, row: {"label": 1000 * (n % 3) + n},
        "multi_label": lambda n, row: {"label": [row["label"], *["odd"] * (n % 3 % 2)]},
        "pairs": lambda n, row: {"text_b": "w50 w51"},
        "max": lambda n, row: {},
    }[kind]
    write_lines(flags["train_set"], [row | change(n, row) for n, row in enumerate(topics(60, signal=0.6))])
    metrics = ernie.auto(**flags, combine="max" if kind == "max" else None)
    assert metrics["dev"][metrics["baselines"]["dev"]["metric"]] > 0.85 and "tuned" in members(tmp_path / "run")


def test_a_member_that_scored_few_documents_does_not_cost_coverage():
    generator = np.random.default_rng(0)
    truth = generator.integers(2, size=2000)
    examples = [Example(0, f"x{number}", None, "ab"[n], "") for number, n in enumerate(truth)]
    words, better = (np.eye(2)[truth] + spread * generator.normal(size=(2000, 2)) for spread in (0.5, 0.4))
    better[60:] = np.nan
    candidates = {"words": Candidate("", words, None, 0), "tuned": Candidate("", better, None, 0, Speed(1, None, 1))}
    plain, precise = (
        arrange(Classification, examples, TrainOptions(target_precision=one), 99, 0) for one in (None, 0.95)
    )
    assert "tuned" in choose(plain.problem, candidates).blend.members
    assert choose(precise.problem, candidates).coverage > 0.5


def test_evidence_from_a_pdf_is_on_the_page_that_it_names(tmp_path):
    pytest.importorskip("pypdfium2")
    generator = random.Random(0)
    for n in range(16):
        pages = [[words(generator, 12, 20, 128) for _ in range(10)] for _ in range(4)]
        pages[2][5] = ("may audit the books and records", "renews each year unless cancelled")[n % 2]
        (folder := tmp_path / "contracts" / ("audit", "renewal")[n % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.pdf").write_bytes(pdf(pages))
    ernie.auto(train_set=tmp_path / "contracts", checkpoints=tmp_path / "run", time_limit=5, combine="max")
    ernie.predict(model=tmp_path / "run", input=folder / "15.pdf", output=tmp_path / "a.jsonl", explain=True)
    [answer] = read_lines(tmp_path / "a.jsonl")
    passage, [record] = answer["evidence"]["renewal"][0], read_records(folder / "15.pdf", labelled=False)
    assert "renews each year" in record.text[passage["start"] : passage["end"]]
    assert (passage["page"], passage["last_page"]) in {(3, 3), (2, 3), (3, 4)}


def test_class_weights_move_the_answers(flags, tmp_path):
    found = []
    for weights in (None, "c0=9"):
        ernie.auto(**flags | {"time_limit": 1}, class_weights=weights, overwrite=True)
        found.append(probabilities(ernie.load(tmp_path / "run").predict(["w100"]))[0])
    assert found[1][0] / found[1][1] == pytest.approx(9 * found[0][0] / found[0][1], rel=1e-3)


def test_a_file_too_large_for_the_limit_is_sampled_and_says_so(flags, monkeypatch, caplog):
    monkeypatch.setattr(sampling, "MIN_WORDS", 0)
    monkeypatch.setattr(sampling, "WORDS_PER_SECOND", 30 * (sampling.MIN_COST + 2))
    write_lines(flags["train_set"], [*topics(297), *(row for row in topics(12, 4, signal=0.9) if row["label"] == "c3")])
    ernie.auto(**flags | {"time_limit": 1}, do_val=False)
    assert "a random 30 of 300 documents; --time_limit 11 uses all" in caplog.text
    assert ernie.load(flags["checkpoints"]).predict(["w17 w18 w19 w20"])[0]["label"] == "c3"


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The court held that the statute does not apply to contracts signed before it.", "English"),
        ("本院认为，该法不适用于此前签订的 MOU 合同。", "Chinese"),
        ("El tribunal declaró que la ley no se aplica a los contratos firmados antes de ella.", None),
        ("裁判所は、この法律は以前の契約には適用されないと判断した。", None),
    ],
)
def test_the_language_is_told(text, language):
    assert encoders.language_of([Example(0, text, None, None, "")]) == language


@pytest.mark.parametrize("count", [1, 2, 3, 8, 41])
def test_the_first_segments_read_are_spread_over_the_document(count):
    order = spread_order(count)
    assert sorted(order) == list(range(count))
    assert count < 8 or np.diff(np.sort(order[:6])).max() <= count / 3


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"train_set": None}, "Give --train_set"),
        ({"task": "span_qa"}, "Use `ernie train`"),
        ({"model": "/no/such/model"}, "no such file"),
        ({"max_train_examples": 3}, "4 different documents"),
    ],
)
def test_mistakes_show_before_any_time_is_spent(flags, changes, expected, tmp_path, capsys):
    assert main(["auto", *as_arguments(flags | changes)]) == 2
    assert expected in capsys.readouterr().err and not (tmp_path / "run").exists()
