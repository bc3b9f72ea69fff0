"""Choosing, building and opening tokenizers, and the messages for users' mistakes."""

import json
import shutil

import pytest
import sentencepiece

from tokenization import (
    BPETokenizer,
    CharTokenizer,
    FullTokenizer,
    InputError,
    SentencepieceTokenizer,
    create_tokenizer,
    load_tokenizer,
    write_english_vocabulary,
)

TOKENS = ["[PAD]", "[CLS]", "[SEP]", "[UNK]", "\u2028", "film", "##s", "Film"]


@pytest.fixture
def saved(recorded, tmp_path):
    return shutil.copytree(recorded / "format_1", tmp_path / "saved")


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(TOKENS),
        "\ufeff" + "\r\n".join(TOKENS) + "\r\n\r\n",
        "".join(f"{token}\t{index}\n" for index, token in reversed(list(enumerate(TOKENS)))),
    ],
)
def test_vocabulary_file_forms(tmp_path, content):
    (tmp_path / "vocab.txt").write_bytes(content.encode())
    tokenizer = FullTokenizer(tmp_path / "vocab.txt")
    assert tokenizer.encode("Films x").ids.tolist() == [5, 6, 3]
    assert (tokenizer.vocab_size, tokenizer.mask_id) == (8, None)


def test_foreign_folder_brings_its_casing(tmp_path):
    assert load_tokenizer(tmp_path) is None
    (tmp_path / "vocab.txt").write_bytes("\n".join(TOKENS).encode())
    uncased = load_tokenizer(tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    cased = load_tokenizer(tmp_path)
    assert (uncased.tokenize("Film"), cased.tokenize("Film")) == (["film"], ["Film"])
    assert uncased.fingerprint != cased.fingerprint


@pytest.mark.parametrize(
    ("path", "cls", "misfit"),
    [
        ("bpe/vocab.txt", BPETokenizer, "FullTokenizer"),
        ("bpe/vocab.txt", BPETokenizer, "SentencepieceTokenizer"),
        ("wordpiece/vocab.txt", FullTokenizer, "BPETokenizer"),
        ("wordpiece", FullTokenizer, "BPETokenizer"),
        ("characters/vocab.txt", CharTokenizer, "BPETokenizer"),
        ("sentencepiece/pieces.json", SentencepieceTokenizer, "FullTokenizer"),
        ("sentencepiece/pieces.json.model", SentencepieceTokenizer, "CharTokenizer"),
    ],
)
def test_class_is_inferred_and_a_misfit_names_it(saved, path, cls, misfit):
    assert type(create_tokenizer(None, saved / path)) is cls
    with pytest.raises(InputError, match=f"--tokenizer {cls.__name__}"):
        create_tokenizer(misfit, saved / path)


def test_misspelt_name_and_missing_file(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'BPETokenizer'"):
        create_tokenizer("BpeTokenizer", tmp_path)
    with pytest.raises(InputError, match="no such vocabulary"):
        create_tokenizer(None, tmp_path / "vocab.txt")


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("wordpiece/vocab.txt", b"", "not a vocabulary"),
        ("wordpiece/vocab.txt", b"a\t0\nb\tx\n", "line 2"),
        ("wordpiece/vocab.txt", b"a\n\xff\n", "line 2: not UTF-8"),
        ("wordpiece/vocab.txt", b"[PAD]\nfilm\n", r"no \[CLS\]"),
        ("wordpiece/ernie_tokenizer.json", b'{"format_version": 99}', "Upgrade"),
        ("wordpiece/ernie_tokenizer.json", b'{"format_version": 1}', "damaged"),
        ("bpe/encoder.json", b'{"a": ', "not valid JSON"),
        ("bpe/vocab.bpe", b"a b c\n", "line 1"),
        ("bpe/vocab.bpe", b"zz zz\n", "same model"),
        ("sentencepiece/pieces.json.model", b"junk", "not a SentencePiece model"),
        ("sentencepiece/pieces.json.model", b"", "not a SentencePiece model"),
        ("huggingface/tokenizer.json", b"{}", "not a tokenizer"),
    ],
)
def test_damaged_file_is_named(saved, path, content, message):
    (saved / path).write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        load_tokenizer((saved / path).parent)
    assert str(saved / path) in str(error.value)


def test_bpe_falls_back_to_the_configs_folder(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(saved / "bpe/vocab.txt", tmp_path)
    with pytest.raises(InputError, match="configs/base/en"):
        BPETokenizer("vocab.txt")
    shutil.copytree(saved / "bpe", tmp_path / "configs/base/en")
    assert BPETokenizer("vocab.txt").fingerprint == load_tokenizer(saved / "bpe").fingerprint


def test_sentencepiece_model_alone_keeps_its_ids(saved):
    model = saved / "sentencepiece/pieces.json.model"
    expected = sentencepiece.SentencePieceProcessor(model_file=str(model)).encode("The film starts")
    assert SentencepieceTokenizer(model, do_lower_case=False).encode("The film starts").ids.tolist() == expected


def test_tokenizer_json_neither_truncates_nor_pads(saved, tmp_path):
    description = json.loads((saved / "huggingface/tokenizer.json").read_bytes())
    description["truncation"] = {"max_length": 2, "strategy": "LongestFirst", "stride": 0}
    (tmp_path / "tokenizer.json").write_text(json.dumps(description))
    assert [len(e.ids) for e in load_tokenizer(tmp_path).encode_batch(["The film film", "film"])] == [3, 1]


def test_wrong_sources_write_no_english_vocabulary(saved, tmp_path):
    pieces = saved / "bpe/encoder.json"
    with pytest.raises(InputError, match="Download it again"):
        write_english_vocabulary(tmp_path / "en", pieces, pieces, saved / "bpe/vocab.bpe")
    assert not (tmp_path / "en").exists()


def test_wordpiece_from_texts():
    texts = ["The film, the FILM!", "a mile 电影\ud800"]
    tokenizer = FullTokenizer.from_texts(texts, 100)
    assert tokenizer.tokenize("the films film影") == ["the", "[UNK]", "film", "影"]
    assert tokenizer.tokenize("filme lie") == ["film", "##e", "l", "##i", "##e"]
    assert tokenizer.fingerprint == FullTokenizer.from_texts(texts[::-1], 100).fingerprint
    assert FullTokenizer.from_texts(texts, 12).vocab_size == 12


@pytest.mark.parametrize("texts", [[], ["10 20 30 " + " ".join(map(str, range(2000)))], ["▁ a"]])
def test_wordpiece_from_texts_that_resemble_another_vocabulary(texts, tmp_path):
    FullTokenizer.from_texts(texts, 3000).save(tmp_path)
    assert isinstance(load_tokenizer(tmp_path), FullTokenizer)


def test_characters_from_texts():
    assert CharTokenizer.from_texts(["Ab 电"]).tokenize("aB  电影") == ["a", "b", "电", "[UNK]"]
    assert CharTokenizer.from_texts(["abb"], vocab_size=6).tokenize("ab") == ["[UNK]", "b"]
