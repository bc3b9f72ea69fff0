"""Memory carries information: the label is whether the first and last of three segments share a topic."""

import random

import pytest
from helpers import NO_DROPOUT, tiny_flags, words, write_rows

import ernie

TOPICS = [(5, 9), (9, 13)]
FILLER = (13, 17)


def write_topics(path, count, seed):
    generator, rows = random.Random(seed), []
    for index in range(count):
        first, last = TOPICS[index % 2], TOPICS[index // 2 % 2]
        text = " ".join(words(generator, 4, *part) for part in (first, FILLER, last))
        rows.append((index, "same" if first == last else "other", text))
    return write_rows(path, rows)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "memory_len", "least", "most"),
    [("ernie_doc", 12, 0.95, 1.0), ("ernie", 12, 0.95, 1.0), ("ernie", 0, 0.0, 0.6)],
)
def test_a_label_that_spans_segments_needs_memory(architecture, memory_len, least, most, tmp_path):
    files = write_topics(tmp_path / "train.tsv", 800, 0), write_topics(tmp_path / "dev.tsv", 400, 1)
    flags = tiny_flags(
        architecture, files, tmp_path, **NO_DROPOUT, max_seq_len=6, memory_len=memory_len, combine="mean"
    )
    flags |= {"epoch": 20, "batch_size": 32, "warmup_proportion": 0, "layer_decay_ratio": 1, "head_rate_ratio": 1}
    assert least <= ernie.train(**flags)["dev"]["accuracy"] <= most
