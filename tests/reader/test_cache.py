import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import VOCABULARY, tensors, tiny_flags, write_rows

import ernie
from ernie.training import datasets
from reader import Record
from reader.cache import cached_corpus
from tokenization import CharTokenizer, FullTokenizer

RECORDS = [Record(0, "w5 w6", "w7", None, 2), Record(1, "w8", None, None, 3)]


@pytest.fixture
def readings(tmp_path, monkeypatch):
    monkeypatch.setenv("ERNIE_CACHE", str(tmp_path / "cache"))
    return []


def fetch(readings, content=b"a", tokenizer=None):
    def read():
        readings.append(content)
        time.sleep(0.05)
        return RECORDS

    return cached_corpus(content, read, tokenizer or FullTokenizer(VOCABULARY))


def test_two_runs_at_once_tokenize_once(readings):
    with ThreadPoolExecutor(2) as pool:
        found = list(pool.map(fetch, [readings] * 2))
    assert len(readings) == 1
    for corpus in found:
        assert isinstance(corpus.tokens.base, np.memmap)
        assert [text.tolist() for n in (0, 1) for text in corpus.texts(n)] == [[5, 6], [7], [8], []]


def test_other_texts_another_tokenizer_and_damage_all_miss(readings, tmp_path):
    fetch(readings)
    [path] = tmp_path.rglob("tokens.int32")
    path.write_bytes(bytes(path.stat().st_size))
    assert fetch(readings).tokens.tolist() == [5, 6, 7, 8]
    fetch(readings, content=b"b")
    fetch(readings, tokenizer=CharTokenizer(VOCABULARY))
    assert len(readings) == 4


def test_offsets_are_cached_apart(readings):
    assert fetch(readings).offsets is None
    for _ in range(2):
        corpus = cached_corpus(b"a", lambda: RECORDS, FullTokenizer(VOCABULARY), offsets=True)
        assert corpus.text_offsets(0)[0].tolist() == [[0, 2], [3, 5]]


def test_a_cache_that_cannot_be_written_is_only_a_warning(readings, monkeypatch, caplog):
    monkeypatch.setenv("ERNIE_CACHE", "/dev/null/cache")
    assert fetch(readings).tokens.tolist() == [5, 6, 7, 8]
    assert "stay in memory" in caplog.text


def test_a_file_too_large_to_hold_is_read_again(readings, tmp_path, monkeypatch, caplog):
    path = write_rows(tmp_path / "a.tsv", [(0, 0, "w5 w6"), (1, 1, ""), (2, 1, "w7"), (3, 0, "w9")])
    flags = tiny_flags("ernie", (path, None), tmp_path, skip_bad_rows=True)
    with monkeypatch.context() as patch:
        patch.setattr(datasets, "HELD_CHARACTERS", 6)
        ernie.train(**flags)
    assert caplog.text.count("line 3") == 1
    monkeypatch.setenv("ERNIE_CACHE", str(tmp_path / "another"))
    ernie.train(**flags | {"checkpoints": tmp_path / "held"})
    np.testing.assert_equal(tensors(tmp_path / "held/last"), tensors(tmp_path / "run/last"))
