"""ERNIE's weights from PaddleNLP get its way of splitting symbols. What was stored or begun keeps its own."""

import pytest
import ranks
from helpers import VOCABULARY, events, write_rows

import ernie
from ernie.models.loading import Overrides, load_weights, pretrained
from ernie.training import hyperparameters, session
from tokenization import FullTokenizer, load_tokenizer

TOKENS = [
    "[PAD]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    "[UNK]",
    "25",
    "99",
    "℃",
    "★",
    "¥",
    "m",
    "²",
    "x",
    "##x",
    "ø",
    "##ø",
    "好",
]


@pytest.mark.parametrize(
    ("text", "expected"),  # as PaddleNLP 2.8.1's BasicTokenizer and WordpieceTokenizer give them
    [
        ("25℃", "25 ℃"),
        ("¥99好★★", "¥ 99 好 ★ ★"),
        ("25 m²x", "25 m ² x"),
        ("x😀x", "x [UNK] x"),
        ("xØ x\u00adx", "x ##ø x ##x"),
    ],
)
def test_a_symbol_is_a_word(text, expected, tmp_path):
    FullTokenizer({token: id_ for id_, token in enumerate(TOKENS)}, split_symbols=True).save(tmp_path)
    assert load_tokenizer(tmp_path).tokenize(text) == expected.split()


def test_offsets_and_the_stored_way():
    plain = FullTokenizer({token: id_ for id_, token in enumerate(TOKENS)})
    splitting = plain.splitting_symbols(True)
    assert plain.tokenize("25℃") == ["[UNK]"]
    assert splitting.encode("好 25℃").offsets.tolist() == [[0, 1], [2, 4], [4, 5]]
    assert splitting.fingerprint != plain.fingerprint == splitting.splitting_symbols(False).fingerprint


def test_which_weights_split(paddlenlp, huggingface, monkeypatch):
    def splits(source):
        return load_weights(source, Overrides(vocab_path=VOCABULARY)).tokenizer.tokenize("w5★w6") != ["[UNK]"]

    assert splits(paddlenlp / "ernie") and not splits(paddlenlp / "ernie_doc")
    assert not load_weights(huggingface / "bert").tokenizer.split_symbols
    monkeypatch.setattr(pretrained, "locate", lambda *_: huggingface / "bert")  # as a published name's copy on the hub
    assert load_weights("ernie-3.0-nano-zh").tokenizer.split_symbols


def test_a_run_of_an_earlier_release_resumes_with_its_own_tokenizer(paddlenlp, tmp_path, monkeypatch):
    rows = write_rows(tmp_path / "rows.tsv", [(n, "ab"[n % 2], f"w{5 + n}★w9 w{6 + n % 2}") for n in range(8)])
    flags = {"model": paddlenlp / "ernie", "vocab_path": VOCABULARY, "train_set": rows, "device": "cpu"}
    flags |= {"max_seq_len": 16, "batch_size": 4, "epoch": 1}
    with monkeypatch.context() as earlier:
        earlier.setattr(session, "how_it_began", lambda *_: hyperparameters.Began(2))
        earlier.setattr(pretrained, "FullTokenizer", type(None))
        ranks.train(flags | {"checkpoints": tmp_path / "old", "faults": {"stop_after": 1}})
    for name, splits in (("old", False), ("new", True)):
        ernie.train(**flags, checkpoints=tmp_path / name)
        assert ernie.load_tokenizer(tmp_path / name).split_symbols == splits
    assert [line["step"] for line in events(tmp_path / "old", "start")] == [0, 1]
