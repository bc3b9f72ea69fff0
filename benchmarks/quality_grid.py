"""The runs that benchmarks/quality.py compares."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.common import MINILM

Flags = dict[str, Any]
Rows = tuple[tuple[str, int, int], ...]  # (file, first row, end row), joined in order


@dataclass(frozen=True)
class Trial:
    name: str
    title: str
    flags: Flags | None  # None is TF-IDF
    seeds: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Study:
    """Trials on the same rows. The table compares each with the first."""

    name: str
    splits: dict[str, Rows]  # train, dev and, unless it only chooses settings, test
    trials: list[Trial]
    flags: Flags = field(default_factory=lambda: {"model": MINILM})


TFIDF = Trial("tfidf", "TF-IDF", None)
START: Flags = {"max_seq_len": 128, "batch_size": 8, "learning_rate": 1e-4, "epoch": 1, "layer_decay_ratio": 1}
START |= {"combine": "attention"}  # it trains the encoder as the others do, so one run scores all three
UNSTRATIFIED = START | {"stratify": False}
CUT = START | {"max_seq_len": 512, "max_segments": 1}
MOVIES_TEST: Rows = (("movie_reviews/test.txt", 0, 400),)

TUNING = Study(
    "tuning",
    {
        "train": (("movie_reviews/train.txt", 0, 400),),
        "dev": (("movie_reviews/dev.txt", 0, 200), ("movie_reviews/train.txt", 1200, 1400)),
    },
    [
        Trial("start", "Starting point", START),
        Trial("unstratified", "Steps not stratified", UNSTRATIFIED),
        Trial("unstratified_batch_4", "The same, batch of 4", UNSTRATIFIED | {"batch_size": 4}),
        Trial("unstratified_rate", "The same, rate 3e-4", UNSTRATIFIED | {"learning_rate": 3e-4}),
        Trial("rate_2e-4", "Rate 2e-4", START | {"learning_rate": 2e-4}),
        Trial("batch_4", "Batch of 4", START | {"batch_size": 4}),
        Trial("epochs_2", "2 epochs", START | {"epoch": 2}),
        Trial("length_64", "Segments of 64", START | {"max_seq_len": 64}),
        Trial("length_256", "Segments of 256", START | {"max_seq_len": 256}),
        Trial("overlap", "Overlap of 32 (`--doc_stride 94`)", START | {"doc_stride": 94}),
        Trial("memory", "Memory of 32", START | {"memory_len": 32}),
        Trial("twice", "Memory of 32, read twice", START | {"memory_len": 32, "repeat_input": True}),
        Trial("cut", "Cut at 512", CUT),
        TFIDF,
    ],
)

SMALL_ERNIE_DOC = Study(
    "ernie_doc",
    {
        "train": (("imdb/train.txt", 0, 25000),),
        "dev": (("imdb/test.txt", 0, 2500),),
        "test": (("imdb/test.txt", 2500, 12500),),
    },
    [
        Trial("memory", "Memory of 32", {"memory_len": 32}),
        Trial("no_memory", "No memory", {"memory_len": 0}),
        TFIDF,
    ],
    {
        "ernie_config_path": "tiny",
        "epoch": 1,
        "batch_size": 32,
        "learning_rate": 1e-3,
        "layer_decay_ratio": 1,
        "stratify": True,
    },
)

STUDIES = [TUNING, SMALL_ERNIE_DOC]
