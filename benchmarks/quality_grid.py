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
# Attention passes no gradient to the encoder, so a run with it also scores the other ways of combining.
CHOSEN: Flags = {"max_seq_len": 128, "batch_size": 8, "learning_rate": 2e-4, "epoch": 1, "layer_decay_ratio": 1}
CHOSEN |= {"combine": "attention"}
SLOW = CHOSEN | {"learning_rate": 1e-4}
UNSTRATIFIED = SLOW | {"stratify": False}
CUT = CHOSEN | {"max_seq_len": 512, "max_segments": 1}
FOUR = CUT | {"max_seq_len": 130, "max_segments": 4}
CUT_IN_FOUR = Trial("cut_in_four", "Cut at 512, read as four segments", FOUR)
BEST_CUT = Trial("cut_in_four_batch_4", "Cut, four segments, batch 4", FOUR | {"batch_size": 4})

TUNING = Study(
    "tuning",
    {
        "train": (("movie_reviews/train.txt", 0, 400),),
        "dev": (("movie_reviews/dev.txt", 0, 200), ("movie_reviews/train.txt", 1200, 1400)),
    },
    [
        Trial("chosen", "Segments of 128, rate 2e-4, batch 8, 1 epoch", CHOSEN, seeds=(0, 1)),
        Trial("length_64", "Segments of 64", CHOSEN | {"max_seq_len": 64}, seeds=(0, 1)),
        Trial("length_256", "Segments of 256", CHOSEN | {"max_seq_len": 256}),
        Trial("length_512", "Segments of 512", CHOSEN | {"max_seq_len": 512}),
        Trial("overlap", "Overlap of 32 (`--doc_stride 94`)", CHOSEN | {"doc_stride": 94}, seeds=(0, 1)),
        Trial("memory", "Memory of 32", CHOSEN | {"memory_len": 32}),
        Trial("twice", "Memory of 32, retrospective feed", CHOSEN | {"memory_len": 32, "repeat_input": True}),
        Trial("two_epochs", "2 epochs", CHOSEN | {"epoch": 2}),
        Trial("batch_4", "Batch 4", CHOSEN | {"batch_size": 4}, seeds=(0, 1)),
        Trial("batch_16", "Batch 16", CHOSEN | {"batch_size": 16}),
        Trial("fast", "Rate 4e-4", CHOSEN | {"learning_rate": 4e-4}),
        Trial("slow", "Rate 1e-4", SLOW),
        Trial("slow_length_64", "Rate 1e-4, segments of 64", SLOW | {"max_seq_len": 64}),
        Trial("unstratified", "Rate 1e-4, not stratified", UNSTRATIFIED),
        Trial("unstratified_batch_4", "Rate 1e-4, not stratified, batch 4", UNSTRATIFIED | {"batch_size": 4}),
        Trial("unstratified_rate", "Rate 3e-4, not stratified", UNSTRATIFIED | {"learning_rate": 3e-4}),
        Trial("cut", "Cut at 512", CUT),
        CUT_IN_FOUR,
        Trial("cut_in_four_fast", "Cut, four segments, rate 4e-4", FOUR | {"learning_rate": 4e-4}),
        BEST_CUT,
        Trial("cut_in_four_two_epochs", "Cut, four segments, 2 epochs", FOUR | {"epoch": 2}),
        TFIDF,
    ],
)

MOVIES = Study(
    "movie_reviews",
    {
        "train": (("movie_reviews/train.txt", 0, 1400),),
        "dev": (("movie_reviews/dev.txt", 0, 200),),
        "test": (("movie_reviews/test.txt", 0, 400),),
    },
    [Trial("defaults", "Whole reviews, default settings", CHOSEN), CUT_IN_FOUR, BEST_CUT, TFIDF],
)

QUICK_START = Study(
    "imdb",
    {"train": (("imdb/train.txt", 0, 1000),), "dev": (("imdb/test.txt", 0, 1000),)},
    [Trial("defaults", "Whole reviews, default settings", {}, seeds=(1, 2, 3)), TFIDF],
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

STUDIES = [TUNING, MOVIES, QUICK_START, SMALL_ERNIE_DOC]
