"""fastText without pretrained vectors, tuned on a held-out fifth and then trained on everything.

Its default of 5 epochs learns nothing from so few documents, and its own tuner depends on the clock, so this is a grid.
"""

import ctypes
import random
import re
import time
from functools import cache
from pathlib import Path
from typing import Any

import fasttext
import jieba
from suite_job import Job

UPDATES = (10_000, 40_000, 160_000)  # a document is one
MAX_TOKENS = 200_000_000  # read by one run
M_PERTURB = -6

# On one thread fastText draws only a tenth of its matrix, and 0.9.3 does not clear the rest. Have malloc do it.
ctypes.CDLL(None).mallopt(M_PERTURB, 255)
job = Job()
names = sorted(set(job.labels))


def words(text: str) -> str:
    text = text.lower()
    return " ".join(jieba.cut("".join(text.split())) if job.settings["chinese"] else re.findall(r"\w+|[^\w\s]", text))


def write(name: str, lines: list[str]) -> Path:
    (job.folder / name).write_text("".join(lines), encoding="utf-8")
    return job.folder / name


def train(path: Path, epochs: int, ngrams: int) -> Any:
    """On one thread, so that it repeats."""
    sizes = {"dim": 50, "bucket": 1_000_000 if ngrams > 1 else 0}
    return fasttext.train_supervised(str(path), epoch=epochs, wordNgrams=ngrams, lr=1.0, thread=1, verbose=0, **sizes)


@cache
def held_out_accuracy(epochs: int, ngrams: int) -> float:
    return train(seen, epochs, ngrams).test(str(held_out))[1]


lines = [f"__label__{names.index(label)} {words(text)}\n" for text, label in zip(job.texts, job.labels, strict=True)]
random.Random(0).shuffle(lines)
fifth = len(lines) // 5
held_out, seen = write("held_out.txt", lines[:fifth]), write("seen.txt", lines[fifth:])
most = MAX_TOKENS // sum(line.count(" ") for line in lines)
lengths = sorted({max(5, min(updates // len(lines), most)) for updates in UPDATES})
epochs = max(lengths, key=lambda epochs: held_out_accuracy(epochs, 1))
epochs, ngrams = max([(epochs, 1), (lengths[-1], 2)], key=lambda one: held_out_accuracy(*one))  # bigrams learn slowly
model = train(write("all.txt", lines), epochs, ngrams)
trained_at = time.time()

found, _ = model.predict(list(map(words, job.test_texts)))
answers = ({"label": names[int(label.removeprefix("__label__"))]} for (label,) in found)
job.finish(answers, trained_at, epochs=epochs, word_ngrams=ngrams, held_out=held_out_accuracy(epochs, ngrams))
