import json

import numpy as np
import pytest
from helpers import FIXTURES, VOCABULARY, python, write_reviews
from hypothesis import given, settings
from hypothesis import strategies as st

from reader import ClassifyReader
from reader.batches import Batcher
from reader.corpus import Corpus, bounds_of
from reader.plan import Plan, balance, epoch_steps
from reader.segments import SegmentConfig, Segmenter
from tokenization import FullTokenizer

TOKENIZER = FullTokenizer(VOCABULARY)
quick = settings(derandomize=True, deadline=None, max_examples=150, database=None)
readings = st.builds(
    SegmentConfig,
    st.integers(5, 20),
    st.none() | st.integers(1, 25),
    st.none(),
    st.booleans(),
    st.booleans(),
    overlap=st.integers(0, 12),
)
lengths = st.lists(st.integers(0, 90), min_size=1, max_size=12)


def test_a_stride_of_128_gives_the_originals_windows():
    segmenter = Segmenter(SegmentConfig(512, 128), TOKENIZER)
    for case in json.loads((FIXTURES / "tokenizers/segmentation.json").read_text())["documents"][1:]:
        assert [[w.start, w.stop - w.start] for w in segmenter.windows(case["tokens"])] == case["segments"]


@quick
@given(readings, st.integers(0, 200), st.integers(0, 200))
def test_windows_cover_both_texts_and_fit(reading, length, length_b):
    segmenter = Segmenter(reading, TOKENIZER)
    windows = segmenter.windows(length, length_b)
    assert {token for w in windows for token in range(w.start, w.stop)} == set(range(length))
    assert {token for w in windows for token in range(w.start_b, w.stop_b)} == set(range(length_b))
    assert max(map(segmenter.width, windows)) <= reading.max_seq_len


@pytest.mark.parametrize("stride", [None, 126])
def test_one_segment_is_plain_truncation(stride):
    assert Segmenter(SegmentConfig(128, stride, max_segments=1), TOKENIZER).windows(130) == [(0, 126, 0, 0)]


@quick
@given(readings, lengths, st.booleans(), st.integers(1, 60), st.integers(1, 3))
def test_batches_hold_every_segment_once_and_in_order(reading, lengths, memory, max_tokens, workers):
    tokens = np.arange(sum(lengths), dtype=np.int32) + 5
    corpus = Corpus(tokens, bounds_of(np.array([length, 0]) for length in lengths))
    batcher = Batcher(corpus, Segmenter(reading, TOKENIZER), memory, max_tokens)
    seen = []
    for chain in (chain for share in batcher.chains(range(len(lengths)), workers) for chain in share):
        before = None
        for batch in batcher.batches(chain):
            assert batch.mask.sum() <= max_tokens or len(batch.segments) == 1
            for row, segment in enumerate(batch.segments):
                text = corpus.texts(segment.document)[0][segment.window.start : segment.window.stop].tolist()
                assert batch.token_ids[row, batch.mask[row]].tolist() == (
                    [*text, 2, 1] if reading.cls_last else [1, *text, 2]
                )
                if before:
                    assert before.segments[batch.memory_rows[row]][:2] == (
                        segment.document,
                        segment.number - 1,
                    )
            seen += batch.segments
            before = batch
    assert sorted(seen) == [segment for n in range(len(lengths)) for segment in batcher.segments(n)]
    assert sum(segment.weight for segment in seen) == pytest.approx(len(lengths))


@quick
@given(lengths, st.integers(1, 100), st.booleans())
def test_the_plan_takes_every_document_once_an_epoch(lengths, size, in_tokens):
    lengths = np.array(lengths)
    plan = Plan(lengths, size, epochs=3, seed=7, in_tokens=in_tokens)
    epochs = [[], [], []]
    for step in reversed(range(len(plan))):
        documents = plan.documents(step)
        assert len(documents) == 1 or (lengths[documents].sum() if in_tokens else len(documents)) <= size
        epochs[plan.epoch(step)] += documents.tolist()
    assert all(sorted(epoch) == list(range(len(lengths))) for epoch in epochs)


@quick
@given(lengths, st.integers(1, 5))
def test_shares_differ_by_at_most_one_document(costs, parts):
    shares = balance(costs, parts)
    assert sorted(index for share in shares for index in share) == list(range(len(costs)))
    loads = [sum(max(costs[index], 1) for index in share) for share in shares]
    assert max(loads) - min(loads) <= max(*costs, 1)


def test_classify_reader_batches(tmp_path):
    path = write_reviews(tmp_path / "train.tsv", 11, seed=3)
    reader = ClassifyReader(vocab_path=VOCABULARY, tokenizer="FullTokenizer", max_seq_len=16)
    batches = list(reader.data_generator(path, 4, 2, True, "train")())
    assert reader.labels.names == ["neg", "pos"] and reader.get_num_examples(path) == 11
    assert sum(batch.ends_step for batch in batches) == 6
    totals = np.zeros(11)
    for batch in batches:
        assert len(batch.token_ids) <= 4 and (batch.labels == batch.documents % 2).all()
        assert batch.ids == [f"r{document}" for document in batch.documents]
        np.add.at(totals, batch.documents, batch.weights)
    np.testing.assert_allclose(totals, 2, rtol=1e-6)


def test_the_reader_and_the_help_import_no_paddle():
    code = "import sys, reader, tokenization, ernie.cli; ernie.cli.main([]); assert 'paddle' not in sys.modules"
    assert python("-c", code).returncode == 0


@pytest.mark.parametrize("seed", range(20))
def test_a_stratified_epoch_holds_every_document_once_and_keeps_the_classes_in_step(seed):
    generator = np.random.default_rng(seed)
    sizes = generator.integers(1, 60, generator.integers(2, 5))
    strata = generator.permutation(np.repeat(np.arange(len(sizes)), sizes))
    first, second = (np.concatenate(epoch_steps(strata, 8, seed, epoch, strata=strata)) for epoch in (0, 1))
    assert sorted(first) == list(range(len(strata))) and not np.array_equal(first, second)
    seen = np.cumsum(np.eye(len(sizes))[strata[first]], axis=0)  # [documents, classes]
    assert (((seen - 1) / sizes).max(1) <= ((seen + 1) / sizes).min(1)).all()  # within one document of one share


def test_classes_of_equal_size_do_not_come_round_in_one_sequence():
    strata = np.repeat(np.arange(64), 8)
    steps = epoch_steps(strata, 8, 0, 0, strata=strata)
    assert len({frozenset(strata[step].tolist()) for step in steps}) == len(steps)
