"""What holds for every tokenizer."""

import json
import time
import timeit

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tokenization import create_tokenizer, load_tokenizer

FRAGMENTS = [
    *"aZİß.!?'\"[ \t\n\0\x1c\xa0\u3000\u0301\u200b电影。😍\ud800",
    "The film",
    "Mr. ",
    " [SEP] ",
    "  ",
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.characters(), max_size=25).map("".join)


@pytest.fixture(scope="module", params=[False, True], ids=["", "is_zh"])
def either_mode(request, kind, recorded):
    return create_tokenizer(None, recorded / "format_1" / kind, is_zh=request.param)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(text=TEXTS)
def test_offsets_are_in_range_ordered_and_cover_the_text(either_mode, text):
    ids, offsets = either_mode.encode(text)
    assert ids.dtype == offsets.dtype == np.int32
    assert offsets.shape == (len(ids), 2)
    assert all(0 <= index < either_mode.vocab_size for index in ids)
    assert all(0 <= start <= end <= len(text) for start, end in offsets)
    assert (np.diff(offsets, axis=0) >= 0).all()
    covered = {position for start, end in offsets for position in range(start, end)}
    assert covered >= {position for position, character in enumerate(text) if character.isalnum()}
    fast = either_mode.encode_batch(["other", text])[1]
    assert fast.offsets is None
    assert fast.ids.dtype == np.int32
    assert fast.ids.tolist() == ids.tolist()


def test_offsets_spell_the_original_text(either_mode):
    text = " \n The  film starts.\t\tThe 电  影 act  "
    spans = dict.fromkeys(map(tuple, either_mode.encode(text).offsets))  # Bytes of a character share a range.
    assert "".join(text[start:end] for start, end in spans) == "Thefilmstarts.The电影act"


def test_empty_input(tiny_tokenizer):
    assert tiny_tokenizer.encode("").offsets.shape == (0, 2)
    assert tiny_tokenizer.encode_batch([]) == []


def test_a_large_batch_keeps_its_order(tiny_tokenizer):
    texts = [str(number) for number in range(1100)]
    for text, encoding in zip(texts, tiny_tokenizer.encode_batch(texts), strict=True):
        assert encoding.ids.tolist() == tiny_tokenizer.convert_tokens_to_ids(tiny_tokenizer.tokenize(text))


def test_special_tokens_in_text_are_ordinary(tiny_tokenizer):
    ids = tiny_tokenizer.encode("a[SEP]b [CLS] [PAD] [MASK] <s> </s> <pad> <mask>").ids.tolist()
    assert not {tiny_tokenizer.cls_id, tiny_tokenizer.sep_id, tiny_tokenizer.pad_id} & set(ids)


def test_is_zh_removes_only_spaces_between_cjk_characters(kind, recorded):
    plain, chinese = (create_tokenizer(None, recorded / "format_1" / kind, is_zh=z) for z in (False, True))
    assert chinese.tokenize("电  影 。 the film 好 이 영") == plain.tokenize("电影。 the film 好 이 영")
    assert chinese.fingerprint != plain.fingerprint


def test_save_and_load_change_nothing(either_mode, tmp_path):
    either_mode.save(tmp_path / "saved")
    loaded = load_tokenizer((tmp_path / "saved").rename(tmp_path / "moved"))
    assert type(loaded) is type(either_mode)
    assert loaded.fingerprint == either_mode.fingerprint
    assert loaded.tokenize("The Film. 电 影") == either_mode.tokenize("The Film. 电 影")


def test_format_1_still_opens(tiny_tokenizer, kind, recorded):
    expected = json.loads((recorded / "format_1/expected.json").read_text())
    assert tiny_tokenizer.encode(expected["text"]).ids.tolist() == expected[kind]["ids"]
    assert tiny_tokenizer.fingerprint == expected[kind]["fingerprint"]


@pytest.mark.parametrize("unit", ["The film. 电 影 ", ".", ".)"])
def test_time_is_linear(tiny_tokenizer, unit):
    def seconds(length):
        text = unit * (length // len(unit))
        return timeit.timeit(lambda: tiny_tokenizer.encode(text), timer=time.process_time, number=1)  # it pauses gc

    assert seconds(40_000) < 60 * seconds(2_000) + 0.2  # Linear is 20 times, quadratic 400.


def test_bpe_forgets_words_without_changing_ids(recorded, monkeypatch):
    monkeypatch.setattr("tokenization.bpe._KNOWN_LIMIT", 5)
    tokenizer = load_tokenizer(recorded / "format_1/bpe")
    for text in ["The film starts", "The film", "a", "a film"]:
        assert tokenizer.encode(text, offsets=False).ids.tolist() == tokenizer.encode(text).ids.tolist()
