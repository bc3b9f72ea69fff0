"""fastText without pretrained vectors, tuned on the job's folds and then trained on everything, within the time limit.

Its default of 5 epochs learns nothing from so few documents, and its own tuner takes one validation file and spends its
time before the final fit begins, so this is a grid. Several labels a document are learnt one against all.
"""

import ctypes
import re
import time
from typing import Any

import fasttext
import jieba
import numpy as np
from suite_job import Answer, Job
from timed_search import search

EPOCHS = (5, 15, 50, 150, 500, 1500, 5000)  # in small steps, since each trial's time is estimated from the last
MAX_UPDATES = 1_000_000  # a document is one
NGRAM_COSTS = {1: 1.0, 2: 3.0}  # of an epoch, by the longest word n-gram
M_PERTURB = -6

# On one thread fastText draws only a tenth of its matrix, and 0.9.3 does not clear the rest. Have malloc do it.
ctypes.CDLL(None).mallopt(M_PERTURB, 255)
job = Job()
deadline = time.monotonic() + job.settings["time_limit"]
columns = {f"__label__{column}": column for column in range(len(job.names))}


def words(text: str) -> str:
    text = text.lower().replace("__label__", " ")
    return " ".join(jieba.cut("".join(text.split())) if job.settings["chinese"] else re.findall(r"\w+|[^\w\s]", text))


documents = list(map(words, job.texts))


def train(setting: tuple[int, int], rows: np.ndarray) -> Any:
    """On one thread, so that it repeats."""
    (epochs, ngrams), path = setting, job.folder / "train.txt"
    with path.open("w", encoding="utf-8") as file:
        for row in np.random.default_rng(0).permutation(rows):
            # fastText skips a line without a label, though it is a negative example of every one.
            labels = [f"__label__{column}" for column in np.flatnonzero(job.truth[row])] or ["__label__none"]
            print(*labels, documents[row], file=file)
    sizes = {"dim": 50, "bucket": 1_000_000 if ngrams > 1 else 0}
    loss = {"loss": "ova", "lr": 0.5} if job.multi_label else {"loss": "softmax", "lr": 1.0}  # as in its tutorial
    return fasttext.train_supervised(str(path), epoch=epochs, wordNgrams=ngrams, thread=1, verbose=0, **sizes, **loss)


def probabilities(model: Any, lines: list[str]) -> np.ndarray:
    """[lines, labels]"""
    found = np.zeros((len(lines), len(columns)))
    for row, labels, chances in zip(found, *model.predict(lines, k=-1), strict=True):
        for label, chance in zip(labels, chances, strict=True):
            if label in columns:
                row[columns[label]] = min(chance, 1)  # it adds 1e-5 to each
    return found


def trial(setting: tuple[int, int], rows: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    try:
        return probabilities(train(setting, rows), [documents[row] for row in held_out])
    except RuntimeError as error:
        if "NaN" not in str(error):
            raise
        return np.zeros((len(held_out), len(columns)))  # a setting that diverges loses


def predict(texts: list[str]) -> list[Answer]:
    chances = probabilities(model, list(map(words, texts)))
    return job.answers(chances, choice.threshold, chances)


lengths = [EPOCHS[0], *(epochs for epochs in EPOCHS[1:] if epochs * len(documents) <= MAX_UPDATES)]
costs = {(epochs, ngrams): epochs * cost for epochs in lengths for ngrams, cost in NGRAM_COSTS.items()}
del costs[EPOCHS[0], 2]  # bigrams learn slowly
choice = search(job, dict(sorted(costs.items(), key=lambda item: item[1])), trial, deadline)
model = train(choice.setting, np.arange(len(documents)))
job.finish(predict, **choice._asdict() | {"setting": dict(zip(("epochs", "word_ngrams"), choice.setting, strict=True))})
