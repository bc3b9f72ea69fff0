"""cleanlab's rankings of a labelled file, from its own model: cross-validated logistic regression on TF-IDF."""

import json
import sys
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict

STRENGTHS = (1, 10, 100)

rows = list(map(json.loads, Path(sys.argv[1]).read_text().splitlines()))
labels = np.unique([row["label"] for row in rows], return_inverse=True)[1]
features = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(row["text"] for row in rows)
folds = StratifiedKFold(5, shuffle=True, random_state=0)
models = (LogisticRegression(C=strength, max_iter=300) for strength in STRENGTHS)
candidates = (cross_val_predict(model, features, labels, cv=folds, method="predict_proba") for model in models)
chances = min(candidates, key=lambda candidate: log_loss(labels, candidate))
orders = {
    "get_label_quality_scores": np.argsort(get_label_quality_scores(labels, chances)),
    "find_label_issues": find_label_issues(labels, chances, return_indices_ranked_by="self_confidence", n_jobs=1),
}
print(json.dumps({name: order.tolist() for name, order in orders.items()}))
