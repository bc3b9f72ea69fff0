"""A long text is tokenized in pieces, and comes out as if it had been tokenized whole."""

import random

import pytest

from tokenization import InputError, create_tokenizer, load_tokenizer, pieces

WORDS = [
    "The",
    "film",
    "starts.",
    "Mr.",
    "act,",
    "电影。",
    "电 影",
    "😍",
    "İ",
    "e\u0301",
    "[SEP]",
    "\n\n",
    "  ",
    "\ud800",
]
TEXTS = {
    "mixed": " ".join(random.Random(0).choices(WORDS, k=1500)),
    "no spaces": "".join(random.Random(1).choices("电影很好。", k=4000)),
    "one word": "The " + "".join(random.Random(2).choices("thefilmac", k=4000)) + " film",
    "one letter": "t" * 4000,
    "one mark": "." * 4000,
    "a gap": "The film" + " " * 3000 + "starts " * 300,
    "dropped characters": "fi" + "\0" * 3000 + "lm " * 300,
}


@pytest.fixture
def small_pieces(monkeypatch):
    def shrink():
        monkeypatch.setattr(pieces, "PIECE", 700)
        monkeypatch.setattr(pieces, "MARGIN", 240)

    return shrink


@pytest.mark.parametrize("is_zh", [False, True])
def test_pieces_give_the_ids_and_offsets_of_the_whole(kind, is_zh, recorded, small_pieces):
    tokenizer, texts = create_tokenizer(None, recorded / "format_1" / kind, is_zh=is_zh), [*TEXTS.values(), "short"]
    whole = tokenizer.encode_batch(texts, offsets=True)
    small_pieces()
    for offsets in (False, True):
        for found, expected in zip(tokenizer.encode_batch(texts, offsets), whole, strict=True):
            assert found.ids.tolist() == expected.ids.tolist()
            assert found.offsets.tolist() == expected.offsets.tolist() if offsets else found.offsets is None


@pytest.mark.parametrize("name", ["mixed", "no spaces", "one word", "one letter", "one mark"])
def test_the_library_never_sees_much_more_than_a_piece(tiny_tokenizer, name, small_pieces, monkeypatch):
    lengths, encode = [], tiny_tokenizer._encode
    monkeypatch.setattr(
        tiny_tokenizer, "_encode", lambda texts, on: lengths.extend(map(len, texts)) or encode(texts, on)
    )
    small_pieces()
    tiny_tokenizer.encode(TEXTS[name])
    assert 700 < max(lengths) < 1400


def test_an_endless_gap_is_refused(recorded, small_pieces, monkeypatch):
    small_pieces()
    monkeypatch.setattr(pieces, "LONGEST_PIECE", 1000)
    with pytest.raises(InputError, match="1,000 characters in a row without words"):
        load_tokenizer(recorded / "format_1/wordpiece").encode(TEXTS["a gap"])
