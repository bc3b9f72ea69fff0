"""The score to beat: logistic regression on TF-IDF of 1- and 2-grams, beside always answering the commonest label."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from ernie.analysis.sample import MOST_CHARACTERS
from ernie.analysis.survey import Survey
from ernie.tasks import Example
from ernie.training.datasets import text_hash
from tokenization.text import UNSPACED

FOLDS = 5
MOST_LABELS = 1000
MOST_FEATURES = 200_000
MOST_WEIGHTS = 400_000  # features x labels
WORK_PER_TOKEN = 50  # of --baseline_tokens. A fit's work is its counts x its labels
_TERM = rf"[^\W{UNSPACED}]+|[{UNSPACED}]"  # a word, or one Chinese character


def score_baseline(surveys: Sequence[Survey], budget: int) -> dict[str, Any]:
    """The first file trains and the other labelled ones are scored. Without any, it is cross-validated."""
    first, others = surveys[0], [survey for survey in surveys[1:] if survey.labels]
    examples = first.sample.examples()
    if reason := _obstacle(first, examples, budget):
        return {"scores": [], "notes": [f"No baseline: {reason}."]}
    notes = [note for survey in (first, *others) for note in _sampling_notes(survey)]
    if not others:  # a copy in another fold would give the answer away
        examples = list({text_hash(example): example for example in examples}.values())
    counts, labels = _count_terms(examples, first.pairs), _labels_of(examples)

    affordable_fits = budget * WORK_PER_TOKEN / max(counts.nnz * len(set(labels)), 1)
    if affordable_fits < 1:
        kept = max(int(affordable_fits * len(labels)), FOLDS)
        counts, labels = counts[:kept], labels[:kept]
        notes.append(f"With so many labels, only {kept:,} documents of {first.path} were used.")

    if others:
        model = _BagOfWords(counts, labels)
        scores = [
            _scores(survey.path, _labels_of(scored), *model.answer(_count_terms(scored, first.pairs)))
            for survey in others
            if (scored := survey.sample.examples())
        ]
        return {"method": f"trained on {first.path}", "scores": scores, "notes": notes}
    if len(labels) < FOLDS:
        return {"scores": [], "notes": [f"No baseline: cross-validation needs {FOLDS} different texts."]}
    rounds = int(np.clip(affordable_fits, 1, FOLDS))
    if rounds < FOLDS:
        notes.append(f"To bound the time, {rounds} of the {FOLDS} folds were scored.")
    scores = [_scores(first.path, *_cross_validate(counts, labels, rounds))]
    return {"method": f"{FOLDS}-fold cross-validation", "scores": scores, "notes": notes}


def _obstacle(first: Survey, sample: Sequence[Example], budget: int) -> str | None:
    if len(first.labels) < 2:
        return f"{first.path} has {'only one label' if first.labels else 'no labels'}"
    if len(first.labels) > MOST_LABELS or not first.has_classes:
        return f"{len(first.labels):,} labels for {len(first.lengths):,} documents do not look like classes"
    return None if len(sample) >= 2 else f"--baseline_tokens {budget} holds too few documents"


def _sampling_notes(survey: Survey) -> list[str]:
    notes, kept, total = [], len(survey.sample.examples()), len(survey.lengths)
    if kept < total:
        notes.append(f"{survey.path}: a random sample of {kept:,} of {total:,} documents. See --baseline_tokens.")
    if shortened := survey.sample.shortened:
        notes.append(f"{survey.path}: only the first {MOST_CHARACTERS:,} characters of {shortened:,} longer texts.")
    return notes


def _labels_of(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.label for example in examples], object)


def _count_terms(examples: Sequence[Example], pairs: bool) -> sparse.csr_matrix:
    """Hashing needs no vocabulary, so memory stays small and nothing is learnt from the scored documents."""
    vectorizer = HashingVectorizer(
        token_pattern=_TERM, ngram_range=(1, 2), n_features=1 << 22, alternate_sign=False, norm=None
    )
    counts = vectorizer.transform(example.text for example in examples)
    if not pairs:
        return counts
    second = vectorizer.transform(example.text_b or "" for example in examples)
    return sparse.hstack([counts, second, counts.minimum(second)], format="csr")


class _BagOfWords:
    def __init__(self, counts: sparse.csr_matrix, labels: np.ndarray) -> None:
        classes = Counter(labels)
        self._majority = classes.most_common(1)[0][0]
        terms, frequencies = np.unique(counts.indices, return_counts=True)
        most = min(MOST_FEATURES, MOST_WEIGHTS // len(classes))
        self._terms = np.sort(terms[np.argsort(-frequencies, kind="stable")[:most]])
        self._weighting = TfidfTransformer(sublinear_tf=True)
        self._classifier = None
        if len(classes) > 1 and len(terms):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")
                features = self._weighting.fit_transform(counts[:, self._terms])
                self._classifier = LogisticRegression(C=10, solver="newton-cg", max_iter=10).fit(features, labels)

    def answer(self, counts: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
        """The classifier's labels, and the commonest one as often."""
        majority = np.full(counts.shape[0], self._majority, object)
        if self._classifier is None:
            return majority, majority
        return self._classifier.predict(self._weighting.transform(counts[:, self._terms])), majority


def _cross_validate(counts: sparse.csr_matrix, labels: np.ndarray, rounds: int) -> list[np.ndarray]:
    """Expected, found and majority labels. The rows come shuffled, so dealing them out by label stratifies."""
    folds = np.empty(len(labels), int)
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLDS
    results = []
    for fold in range(rounds):
        held = folds == fold
        results.append((labels[held], *_BagOfWords(counts[~held], labels[~held]).answer(counts[held])))
    return [np.concatenate(parts) for parts in zip(*results, strict=True)]


def _scores(path: str, expected: np.ndarray, found: np.ndarray, majority: np.ndarray) -> dict[str, Any]:
    def metrics(answers: np.ndarray) -> dict[str, float]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The number of unique classes")
            macro_f1 = f1_score(expected, answers, average="macro", zero_division=0)
        return {"accuracy": float(np.mean(expected == answers)), "macro_f1": float(macro_f1)}

    return {"path": path, "documents": len(expected), "tfidf": metrics(found), "majority": metrics(majority)}
