"""One contract for every learner of labels, the docs' example among them. tests/fields has that of fields."""

import time
from dataclasses import replace

import numpy as np
import pytest
from helpers import CHECKOUT
from toys import topics, write_lines

import ernie
from ernie.automl import search
from ernie.automl.budget import Budget
from ernie.automl.data import arrange
from ernie.automl.learners import LEARNERS, CrossValidatedLearner
from ernie.automl.problem import Problem
from ernie.automl.stages import StageResult
from ernie.inference.members import MEMBERS, Batch
from ernie.linear import word_learner
from ernie.linear.folds import covered
from ernie.options import LoadOptions, TrainOptions
from ernie.tasks import Example
from ernie.tasks.classification import Classification

ELSEWHERE = ("columns", "column_trees", "self_trained")  # they need more than labels, and have files of their own
NAMES = [learner.name for learner in LEARNERS if learner.problem_type is Problem and learner.name not in ELSEWHERE]
pytestmark = pytest.mark.parametrize("name", [*NAMES, "neighbours"])


@pytest.fixture
def learners(monkeypatch):
    """With the two lines that register the example."""
    monkeypatch.syspath_prepend(CHECKOUT / "docs/examples")
    from neighbours import NearestNeighbours

    monkeypatch.setitem(MEMBERS, "neighbours", "neighbours:NeighboursMember")
    monkeypatch.setattr(search, "LEARNERS", [LEARNERS[0], NearestNeighbours(), *LEARNERS[1:]])
    monkeypatch.setattr("ernie.automl.learners.tuned.FOLDS", 2)
    return {learner.name: learner for learner in search.LEARNERS}


def examples_of(rows):
    return [Example(row["id"], row["text"], None, row["label"], "") for row in rows]


def problem_for(name, learners, rows, encoder):
    """With the results that the learner builds on."""
    options = TrainOptions(model=str(encoder), combine="max" if name == "passages" else None)
    problem = arrange(Classification, examples_of(rows), options, 1e6, share=0).problem
    if not learners[name].applies(problem):
        problem.results["frozen"] = learners["frozen"].learn(problem, Budget(1e6))
    assert learners[name].applies(problem)
    return problem


def accuracy(scores, targets):
    rows = covered(scores)
    return np.mean((scores[rows] - scores[rows].mean(0)).argmax(1) == targets[rows].argmax(1))


def test_random_labels_give_chance_though_every_text_has_near_duplicates(name, learners, encoder):
    rows = [row | {"text": f"{row['text']} w{5 + copy}"} for row in topics(64, 2, signal=0) for copy in range(3)]
    problem = problem_for(name, learners, rows, encoder)
    found = learners[name].learn(problem, Budget(1e6)).candidates[name]
    assert covered(found.out_of_fold).mean() > 0.9 and accuracy(found.out_of_fold, problem.targets) < 0.7


def test_it_learns_and_its_saved_member_answers_as_it_did_for_each_document_alone(name, learners, encoder, tmp_path):
    problem, new = problem_for(name, learners, topics(45, signal=0.6), encoder), examples_of(topics(12, 3, 1, 90, 0.6))
    result = learners[name].learn(problem, Budget(1e6))
    expected = result.candidates[name].member.decision_function(Batch(new))
    assert accuracy(result.candidates[name].out_of_fold, problem.targets) > 0.8
    assert accuracy(expected, problem.task.targets(new)) > 0.8

    result.write(tmp_path)
    member = StageResult.read(tmp_path, LoadOptions()).candidates[name].member
    np.testing.assert_allclose(member.decision_function(Batch(new)), expected, atol=1e-4)
    np.testing.assert_allclose(member.decision_function(Batch(new[3:4])), expected[3:4], atol=1e-4)
    batch = Batch(new, explained=True)
    passages = member.passage_scores(batch)
    assert passages is None or [own.shape for own in passages] == [(len(own), 3) for own in batch.passages]


def test_a_deadline_holds(name, learners, encoder, monkeypatch):
    """On a clock that only work moves: the encoder's tokens, and each fit of a linear model."""
    from ernie.models.nn.model import Model

    clock = [0.0]

    def charged(owner, method, seconds):
        def work(*arguments, original=getattr(owner, method), **named):  # noqa: B008
            clock[0] += seconds(*arguments)
            return original(*arguments, **named)

        monkeypatch.setattr(owner, method, work)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    charged(Model, "pack", lambda model, batch, *_: batch.mask.sum() / 50 * (2.6 if model.training else 1))
    charged(word_learner, "tuned_ridge", lambda *_: 10)
    if isinstance(learner := learners[name], CrossValidatedLearner):
        charged(type(learner), "fit", lambda *_: 10)
    problem = problem_for(name, learners, topics(30, length=105), encoder)

    generous = Budget(1e6)
    learner.learn(replace(problem), generous)
    short = Budget(0.6 * generous.spent)
    assert short.limit > 10 and name in learner.learn(replace(problem), short).candidates
    assert short.spent <= short.limit


def test_a_blend_with_its_member_is_stored_explained_and_scored_as_reported(
    name, learners, encoder, tmp_path, monkeypatch
):
    wanted = ["words", *["frozen"] * (name == "tuned"), name]
    monkeypatch.setattr(search, "LEARNERS", [learners[one] for one in dict.fromkeys(wanted)])
    for limit in ("MIN_SHARE", "MIN_EXPENSIVE_SHARE", "MIN_GAIN"):
        monkeypatch.setattr(f"ernie.linear.stacking.{limit}", -np.inf)
    train, dev = (write_lines(tmp_path / f"{seed}.jsonl", topics(24, seed=seed, signal=0.5)) for seed in (0, 1))
    combine = "max" if name == "passages" else None
    metrics = ernie.auto(train_set=train, dev_set=dev, model=encoder, checkpoints=tmp_path / "run", combine=combine)
    model = ernie.load(tmp_path / "run")
    assert name in model.members and model.predict(["w5 w6 w7"], explain=True)[0]["evidence"]["c0"]
    assert ernie.evaluate(model=tmp_path / "run", input=dev) == pytest.approx(metrics["dev"], abs=1e-4)
