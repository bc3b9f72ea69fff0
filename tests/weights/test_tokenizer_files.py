"""What a foreign folder without a tokenizer.json says about its tokenizer is followed, or reported."""

import json
import shutil

import pytest

from ernie.models.loading import Overrides, load_weights
from tokenization import InputError, load_tokenizer


@pytest.fixture
def folder(huggingface, tmp_path):
    return shutil.copytree(huggingface / "bert", tmp_path / "bert")


@pytest.mark.parametrize("settings", [{}, {"do_lower_case": None}])
def test_the_flag_decides_the_case_where_the_files_do_not(folder, settings, caplog):
    tokens = (folder / "vocab.txt").read_text().splitlines()
    tokens[-2:] = "Paris", "Oslo"
    (folder / "vocab.txt").write_text("\n".join(tokens))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    assert load_weights(folder, Overrides(do_lower_case=False)).tokenizer.tokenize("Paris") == ["Paris"]
    assert "is cased" not in caplog.text
    assert load_weights(folder).tokenizer.tokenize("Paris") == ["[UNK]"]
    assert "the vocabulary is cased" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "warning"),
    [
        ("added_tokens.json", {"[MASK]": 3, "covid": 100}, "added tokens such as 'covid'"),
        ("tokenizer_config.json", {"word_tokenizer_type": "mecab"}, "split by mecab"),
    ],
)
def test_what_cannot_be_followed_is_reported(folder, name, content, warning, caplog):
    (folder / name).write_text(json.dumps(content))
    load_tokenizer(folder)
    assert warning in caplog.text


def test_camembert_is_not_given_another_models_numbering(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "camembert"}')
    (tmp_path / "sentencepiece.bpe.model").touch()
    with pytest.raises(InputError, match=r"Add the model's tokenizer\.json"):
        load_tokenizer(tmp_path)
