"""Agreement with the original ERNIE-Doc, with Punkt and with transformers."""

import json
import re
import shutil
from itertools import islice

import pytest

from tokenization import BPETokenizer, FullTokenizer, create_tokenizer, load_tokenizer
from tokenization.sentences import mark_sentences


def read_records(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@pytest.mark.hub
@pytest.mark.parametrize("split_sentences", [True, False])
def test_english_matches_the_original(english_folder, recorded, split_sentences):
    tokenizer = BPETokenizer(english_folder / "vocab.txt", split_sentences=split_sentences)
    records = [r for r in read_records(recorded / "bpe_en.jsonl") if r["split_sentences"] == split_sentences]
    assert len(records) == 63
    for record in records:
        assert tokenizer.tokenize(record["text"]) == record["tokens"], record["text"]
        assert tokenizer.encode(record["text"]).ids.tolist() == record["ids"], record["text"]
    special_ids = [getattr(tokenizer, f"{role}_id") for role in ("cls", "pad", "sep", "unk", "mask")]
    assert special_ids == [0, 1, 2, 3, 50264]
    assert (tokenizer.vocab_size, tokenizer.pair_separators) == (50265, 1)


@pytest.mark.hub
def test_derived_english_files_are_the_published_ones(english_folder, shared_folder):
    published = shared_folder / "reference/published/base_en"
    assert sorted(path.name for path in english_folder.iterdir()) == [
        "encoder.json",
        "vocab.bpe",
        "vocab.txt",
    ]
    for path in english_folder.iterdir():
        assert path.read_bytes() == (published / path.name).read_bytes()


def test_chinese_matches_the_original(shared_folder):
    tokenizer = create_tokenizer(None, shared_folder / "reference/published/base_zh/vocab.txt")
    assert isinstance(tokenizer, FullTokenizer)
    for record in read_records(shared_folder / "reference/tokenizers/wordpiece_zh.jsonl"):
        assert tokenizer.tokenize(record["text"]) == record["tokens"], record["text"]
        assert tokenizer.convert_tokens_to_ids(record["tokens"]) == record["ids"]


def test_sentence_starts_agree_with_punkt(shared_folder):
    punkt = json.loads((shared_folder / "reference/tokenizers/punkt_starts.json").read_text())
    with (shared_folder / "data/imdb/train.txt").open(encoding="utf-8", newline="\n") as rows:
        texts = [" ".join(row.split("\t")[3].split()) for row in islice(rows, 1, len(punkt) + 1)]
    expected = {(row, start) for row, starts in enumerate(punkt) for start in starts}
    found = {(row, m.end()) for row, text in enumerate(texts) for m in re.finditer("\n", mark_sentences(text))}
    assert 2 * len(found & expected) / (len(found) + len(expected)) >= 0.99


@pytest.mark.hub
@pytest.mark.parametrize(
    ("model", "files", "pair_separators"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", ["tokenizer.json"], 1),
        ("sentence-transformers/all-MiniLM-L6-v2", ["vocab.txt"], 1),
        ("distilbert/distilroberta-base", ["tokenizer.json"], 2),
        ("distilbert/distilroberta-base", ["vocab.json", "merges.txt"], 2),
        ("google-bert/bert-base-chinese", ["tokenizer.json"], 1),
        ("google-bert/bert-base-chinese", ["vocab.txt"], 1),
        ("FacebookAI/xlm-roberta-base", ["sentencepiece.bpe.model"], 2),
    ],
)
def test_hub_models_match_transformers(hub_file, recorded, tmp_path, model, files, pair_separators):
    for name in [*files, "tokenizer_config.json"]:
        shutil.copy(hub_file(model, name), tmp_path / name)
    tokenizer = load_tokenizer(tmp_path)
    expected = json.loads((recorded / "transformers_ids.json").read_text())
    for text, ids in zip(expected["texts"], expected["ids"][model], strict=True):
        # transformers converts a SentencePiece model, and then differs from it on U+0085 and on tied scores.
        if not (files[0].endswith(".model") and ("\x85" in text or "x" * 100 in text)):
            assert tokenizer.encode(text).ids.tolist() == ids, text
    assert tokenizer.pair_separators == pair_separators
    assert tokenizer.sep_id not in tokenizer.encode("a [SEP] b </s> c").ids
    assert len(tokenizer.encode("a " * 1000).ids) >= 1000
