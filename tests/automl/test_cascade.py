"""The cheaper members answer first, and --min_speed."""

import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import probabilities
from toys import topics, write_lines

import ernie
from ernie.automl import cascading
from ernie.automl.budget import Budget, Speed
from ernie.automl.data import arrange
from ernie.automl.learners import LEARNERS
from ernie.automl.options import SearchOptions
from ernie.automl.speeds import Timekeeper
from ernie.automl.stages import Candidate
from ernie.inference.members import Member
from ernie.inference.members.encoder import EncoderMember
from ernie.tasks import Example
from ernie.tasks.classification import Classification

SLOW = Speed(words_per_second=200, opening_seconds=1)  # a tenth of a second for a document


class Oracle(Member):
    """An expensive member that nearly knows the answers."""

    kind, save, load = "oracle", None, None

    def __init__(self, noise):
        self.noise, self.asked = noise, 0

    def decision_function(self, batch):
        self.asked += len(batch)
        noise = [np.random.default_rng([one.id, int(100 * self.noise)]).normal(size=3) for one in batch.examples]
        return np.eye(3)[[one.id % 3 for one in batch.examples]] + self.noise * np.array(noise)


def examples(count, seed):
    rows = topics(count, seed=seed, signal=0.2)
    return [Example(3000 * seed + number, row["text"], None, row["label"], "") for number, row in enumerate(rows)]


def problem_with(noises, **flags):
    problem = arrange(Classification, examples(900, 0), SearchOptions(**flags), 1e6, share=0).problem
    problem.results["words"] = result = LEARNERS[0].learn(problem, Budget(1e6))
    for name, noise in noises.items():
        result.candidates[name] = Candidate(
            name, Oracle(noise).decision_function(problem.texts), Oracle(noise), 1, SLOW
        )
    return problem


def served(blend, count=1200):
    answers = list(blend.stream(one._replace(label=None) for one in examples(count, 1)))
    return answers, np.array([answer["label"] == f"c{answer['id'] % 3}" for answer in answers])


def test_each_further_member_is_asked_less_for_nearly_the_same_answers():
    problem = problem_with({"first": 0.5, "second": 0.3})
    choice, (first, second) = problem.choose(problem.candidates), map(problem.candidates.get, ("first", "second"))
    answers, right = served(choice.blend)
    assert 0 < second.member.asked < first.member.asked < 0.6 * len(answers)
    assert first.member.asked / len(answers) == pytest.approx(choice.asked["first"], abs=0.06)
    whole = served(type(choice.blend)(**vars(choice.blend) | {"shortcuts": ()}))[1]
    assert (
        right.mean()
        > whole.mean() - 0.01
        > served(problem.choose({"words": problem.candidates["words"]}).blend)[1].mean()
    )
    assert 0.02 < np.mean([not answer["in_scope"] for answer in answers]) < 0.08
    alone = [next(choice.blend.stream([one._replace(label=None)])) for one in examples(30, 1)]
    np.testing.assert_allclose(probabilities(alone), probabilities(answers[:30]), atol=1e-6)


def test_a_small_file_on_which_the_words_make_no_mistake_still_leaves_them_a_doubt():
    rows = [Example(number, row["text"], None, row["label"], "") for number, row in enumerate(topics(60, signal=0.8))]
    problem, oracle = arrange(Classification, rows, SearchOptions(), 1e6, share=0).problem, Oracle(0.1)
    candidates = LEARNERS[0].learn(problem, Budget(1e6)).candidates
    candidates["first"] = Candidate("first", oracle.decision_function(problem.texts), oracle, 1, SLOW)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ernie.linear.stacking.MIN_GAIN", -np.inf)
        assert 0.2 < problem.choose(candidates).asked["first"] < 0.4


def test_the_precision_target_holds_for_the_cascade_as_it_is_served():
    problem = problem_with({"first": 0.6}, target_precision=0.98)
    choice = problem.choose(problem.candidates)
    answers, right = served(choice.blend, 3000)
    accepted = np.array([answer["accepted"] for answer in answers])
    assert choice.blend.shortcuts and right[accepted].mean() >= 0.98
    assert accepted.mean() == pytest.approx(choice.coverage, abs=0.05)


def test_a_least_speed_is_met_by_asking_less(monkeypatch):
    monkeypatch.setattr(Timekeeper, "_timed", lambda *_: 1e-3)
    problem, found = problem_with({"first": 0.3}), []
    for least in (None, 80, 800):
        choice = (timekeeper := Timekeeper(problem, least)).choose()
        problem.candidates["first"].member.asked = 0
        accuracy = served(choice.blend)[1].mean()
        took = problem.candidates["first"].member.asked / 1200 * SLOW.seconds(problem.lengths).mean()
        assert took == pytest.approx(timekeeper.seconds, rel=0.3, abs=2e-3) and took * (least or 0) <= 1
        found.append(accuracy)
    assert found[0] > found[1] > found[2]


def test_with_little_time_the_words_judge_scope_and_the_encoder_still_gets_the_doubtful(monkeypatch):
    monkeypatch.setattr(Timekeeper, "_timed", lambda *_: 1e-4)
    problem = problem_with({"first": 0.3})
    candidates = problem.results["words"].candidates
    candidates["first"] = replace(candidates["first"], vectors=candidates["first"].out_of_fold)
    assert Timekeeper(problem, None).choose().blend.scope.vector_member == "first"
    choice = Timekeeper(problem, 300).choose()
    assert choice.blend.scope.vector_member is None and 0.012 < choice.asked["first"] < 0.04
    assert 0.02 < np.mean([not answer["in_scope"] for answer in served(choice.blend)[0]]) < 0.08


def test_a_later_word_model_that_is_too_slow_gives_way_to_the_earlier_blend(monkeypatch):
    seconds = {"words": 1e-3, "later": 1, "tfidf": 1e-4}
    monkeypatch.setattr(Timekeeper, "_seconds_of", lambda _, choice: sum(map(seconds.get, choice.blend.members)))
    problem = problem_with({"later": 0.3})
    candidates = problem.results["words"].candidates
    candidates["later"] = replace(candidates["later"], speed=Speed())
    timekeeper = Timekeeper(problem, 100)
    assert list(timekeeper.choose().blend.members) == ["words"] and "To meet --min_speed" in timekeeper.notes[0]


def test_a_speed_that_no_model_has_is_said_and_the_fastest_is_stored(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(Timekeeper, "_seconds_of", lambda _, choice: 0.1 if "tfidf" in choice.blend.members else 1)
    train = write_lines(tmp_path / "train.jsonl", topics(30))
    metrics = ernie.auto(train_set=train, checkpoints=tmp_path / "run", time_limit=5, min_speed=1e12)
    assert (
        "No model meets --min_speed" in caplog.text and ernie.load(tmp_path / "run").predict(["w5"])[0]["label"] == "c0"
    )
    assert all(row["documents_per_second"] > 0 for row in metrics["candidates"])
    assert [row["share"] for row in metrics["candidates"]] == [1, 0, 0]


@pytest.mark.slow
def test_a_stored_cascade_reads_a_document_once_at_most_and_exports(encoder, tmp_path, monkeypatch):
    pytest.importorskip("paddle2onnx")
    for limit in ("MIN_SHARE", "MIN_EXPENSIVE_SHARE", "MIN_GAIN"):
        monkeypatch.setattr(f"ernie.linear.stacking.{limit}", -np.inf)
    monkeypatch.setattr(cascading, "MIN_DOCUMENTS", 10)
    monkeypatch.setattr("ernie.automl.learners.tuned.FOLDS", 2)
    train = write_lines(tmp_path / "train.jsonl", topics(120, signal=0.2))
    ernie.auto(train_set=train, model=encoder, checkpoints=tmp_path / "run")
    assert json.loads((tmp_path / "run/best/config.json").read_text())["cascade"][0]["scope"]

    read, original = [], EncoderMember.read
    monkeypatch.setattr(
        EncoderMember,
        "read",
        lambda own, some, *more: read.extend((own, one.id) for one in some) or original(own, some, *more),
    )
    texts = [*(row["text"] for row in topics(60, seed=1, signal=0.2)), "xqzt vbnm"]
    answers = ernie.load(tmp_path / "run").predict(texts, explain=True)
    assert len(read) == len(set(read)) and 0 < len({number for _, number in read}) < len(texts)
    assert all(answer["evidence"][answer["label"]] for answer in answers) and not answers[-1]["in_scope"]
    ernie.export(model=tmp_path / "run/best", output=tmp_path / "export")
    np.testing.assert_allclose(
        probabilities(ernie.load(tmp_path / "export").predict(texts)), probabilities(answers), atol=1e-3
    )
