"""The embedded sample is well formed, balanced, free of leaks and has long documents."""

import re
from collections import Counter
from pathlib import Path

SAMPLE = Path(__file__).resolve().parents[1] / "scripts" / "sample_reviews"
SIZES = {"train": 200, "dev": 60}


def read_rows(split: str) -> list[list[str]]:
    header, *lines = (SAMPLE / f"{split}.txt").read_text(encoding="utf-8").splitlines()
    assert header == "qid\tlabel\ttext_a"
    return [line.split("\t") for line in lines]


def read_sentences(split: str) -> list[str]:
    """Return the split's sentences, ignoring case and punctuation."""
    return [
        " ".join(re.findall(r"\w+", sentence.lower()))
        for _, _, text in read_rows(split)
        for sentence in re.split(r"(?<=[.!?])\s+", text)
    ]


def test_rows_have_three_fields_and_unique_ids() -> None:
    for split, size in SIZES.items():
        rows = read_rows(split)
        assert all(len(row) == 3 and all(row) for row in rows), split
        assert len({row[0] for row in rows}) == len(rows) == size, split


def test_labels_are_balanced() -> None:
    for split, size in SIZES.items():
        assert Counter(label for _, label, _ in read_rows(split)) == {"0": size // 2, "1": size // 2}, split


def test_no_sentence_is_repeated() -> None:
    for split in SIZES:
        assert [text for text, count in Counter(read_sentences(split)).items() if count > 1] == [], split


def test_train_and_dev_share_no_sentence() -> None:
    assert set(read_sentences("train")) & set(read_sentences("dev")) == set()


def test_both_labels_have_reviews_over_600_words() -> None:
    for split in SIZES:
        assert {label for _, label, text in read_rows(split) if len(text.split()) > 600} == {"0", "1"}, split
