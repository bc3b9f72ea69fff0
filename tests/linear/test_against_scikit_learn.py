import random

import numpy as np
import pytest
from helpers import words
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.metrics import f1_score
from toys import topics

from ernie.linear import ridge
from ernie.linear.baseline import Baseline, sample_within
from ernie.linear.comparison import beside, compare, verdict
from ernie.linear.folds import Supervision
from ernie.linear.stacking import stack
from ernie.linear.tfidf import Vocabulary
from ernie.splits import Splitter
from ernie.tasks import Example
from ernie.tasks.classification import Classification
from ernie.tasks.multi_label import MultiLabel
from reader.terms import PASSAGE_WORDS, Words

TASK = Classification(["c0", "c1", "c2"], "mean", False)


def examples_of(rows):
    return [Example(n, row["text"], None, row.get("label"), "") for n, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("view", "settings"),
    [
        ("words", {}),
        ("bigrams", {"ngram_range": (2, 2)}),
        ("characters", {"analyzer": "char_wb", "ngram_range": (3, 5)}),
    ],
)
def test_documents_are_as_alike_as_under_its_tfidf(view, settings):
    generator = random.Random(0)
    texts = [words(generator, generator.randrange(2, 60), 100, 140) for _ in range(30)]
    found = Words.of(examples_of({"text": text} for text in texts))
    counts = found.count(view, found.documents)
    ours = Vocabulary.by_rarity(counts, 2).features(counts)
    theirs = TfidfVectorizer(sublinear_tf=True, **settings).fit_transform(texts)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-5)


@pytest.mark.parametrize("tuning_documents", [10, 100])
@pytest.mark.parametrize("groups", [np.arange(25), np.arange(25) ** 2 // 60])
def test_out_of_fold_scores_are_those_of_leaving_each_group_out(tuning_documents, groups, monkeypatch):
    monkeypatch.setattr(ridge, "TUNING_DOCUMENTS", tuning_documents)
    features, generator = sparse.random(25, 40, 0.2, "csr", np.float32, random_state=0), np.random.default_rng(0)
    targets, weights = generator.random((25, 2), np.float32), 0.2 + generator.random(25, np.float32)
    supervision = Supervision(targets, Splitter(groups, 0 * groups), weights)
    strength, fit, found = ridge.tuned_ridge(
        features, supervision, lambda own, true: np.square(own - true.targets).sum()
    )
    dense = np.hstack([features.toarray(), np.full((25, 1), ridge.INTERCEPT**0.5)])

    def fitted(rows):
        return Ridge(strength, fit_intercept=False).fit(dense[rows], targets[rows], weights[rows])

    np.testing.assert_allclose(found, [fitted(groups != groups[n]).predict(dense)[n] for n in range(25)], atol=1e-4)
    for matrix, bias in (fit, ridge.ridge(features, targets, strength, weights)):
        np.testing.assert_allclose(features @ matrix + bias, fitted(groups >= 0).predict(dense), atol=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_passages_cover_every_word_and_point_into_the_text(seed):
    generator = random.Random(seed)
    pieces = ["word ", "Straße ", "中", "。", "😀", "\n", "a_b ", "x" * 30, "é "]
    texts = ["".join(generator.choices(pieces, k=generator.choice([1, 40, 73, 400]))) + "." for _ in range(6)]
    found = Words.of(examples_of({"text": text} for text in texts))
    assert (found.passages.stops - found.passages.starts).max() <= PASSAGE_WORDS
    for index, text in enumerate(texts):
        covered = {place for start, end in found.passage_offsets(index, text) for place in range(start, end)}
        assert {place for place, letter in enumerate(text) if not letter.isspace()} <= covered <= set(range(len(text)))


def test_a_stack_recovers_the_true_scale_and_drops_noise():
    generator = np.random.default_rng(0)
    one, other, noise = generator.normal(size=(3, 20000, 3))
    labels = (2 * one + other + generator.gumbel(size=one.shape)).argmax(1)
    other[10000:] = np.nan
    found = stack(TASK, np.eye(3)[labels], {"one": 10 * one, "noise": noise, "other": other})
    assert found.weights == pytest.approx({"one": 0.2, "other": 1}, rel=0.12)


def test_the_lead_is_the_difference_of_the_metrics_and_its_interval_is_paired():
    generator, task = np.random.default_rng(0), MultiLabel(["a", "b"], "mean", False, [0.5, 0.5])
    truth = generator.random((300, 2)) < 0.4
    examples = [Example(n, "x", None, np.array(task.labels)[row].tolist(), "") for n, row in enumerate(truth)]
    ours, theirs = (2.0 * truth - 1 + spread * generator.normal(size=truth.shape) for spread in (0.7, 1.4))
    answered = [(task, list(map(task.prediction, scores))) for scores in (ours, theirs)]
    lead = beside(*answered, examples)["lead"]
    expected = f1_score(truth, ours > 0, average="micro") - f1_score(truth, theirs > 0, average="micro")
    assert lead["value"] == pytest.approx(expected) and 0 < lead["low"] < expected < lead["high"] < 0.3
    same = beside(answered[0], answered[0], examples)["lead"]
    assert -0.02 < same["low"] < same["value"] == 0 < same["high"] < 0.02


@pytest.mark.parametrize(
    ("right", "warns", "expected"),
    [
        (1, False, "clearly ahead of TF-IDF"),
        (0.4, True, "behind TF-IDF. Try `ernie auto`"),
        (0, True, "a constant answer"),
    ],
)
def test_the_verdict_follows_the_scores(right, warns, expected):
    train, test = (examples_of(topics(300, seed=seed, signal=0.15)) for seed in (0, 1))
    targets = TASK.targets(test)
    answers = [TASK.prediction(row if n < right * 300 else targets[0]) for n, row in enumerate(targets)]
    found = verdict(compare((TASK, answers), test, Baseline.fit(TASK, train)))
    assert found.warns == warns and expected in found.text


def test_a_sample_keeps_to_its_budget_and_passes_over_what_can_never_fit():
    costs = np.array([1000, *[10] * 50])
    assert len(sample_within(costs, 200, 99)) == 20 and len(sample_within(costs, 200, 5)) == 5
    assert sample_within(costs, 1500, 99).tolist() == list(range(51))
