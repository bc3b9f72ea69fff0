import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from ernie.models.loading import Overrides, load_weights, random_weights, read_config
from ernie.models.loading.fitting import released_config
from tokenization import InputError


def write_vocabulary(path, size):
    special = ["[PAD]", "[CLS]", "[SEP]", "[MASK]", "[UNK]"]
    path.write_text("\n".join(special + [f"other{index}" for index in range(size - 5)]) + "\n")
    return path


@pytest.fixture
def changed_config(static, tmp_path):
    def change(**changes):
        path = tmp_path / "changed.json"
        path.write_text(json.dumps(json.loads((static / "ernie_config.json").read_text()) | changes))
        return path

    return change


@pytest.fixture
def bare(static, tmp_path):
    """Weights with neither a configuration nor a vocabulary."""
    return shutil.copytree(static / "params", tmp_path / "params")


@pytest.mark.parametrize(
    ("name", "width", "layers", "words", "rows"),
    [
        ("tiny", 64, 2, 4096, 288),
        ("base/en", 768, 12, 50265, 1152),
        ("base/zh", 768, 12, 28000, 1152),
        ("large/en", 1024, 24, 50265, 1152),
    ],
)
def test_named_configurations(name, width, layers, words, rows):
    config = read_config(name)
    assert (config.architecture, config.hidden_size, config.num_hidden_layers) == ("ernie_doc", width, layers)
    assert (config.vocab_size, config.position_rows, config.intermediate_size) == (words, rows, 4 * width)
    if name != "tiny":
        table = np.broadcast_to(0, (words, width))
        tensors = {"encoder.words.weight": table, "encoder.position_norm.weight": table[0]}
        assert read_config(released_config(tensors, "weights")) == config


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"hidden_size": None}, "lacks hidden_size"),
        ({"hidden_size": "32"}, 'hidden_size is "32". It must be a whole number'),
        ({"num_attention_heads": 0}, "at least 1"),
        ({"num_attention_heads": 5}, "cannot be split among 5 heads"),
        ({"hidden_dropout_prob": 1}, "below 1"),
        ({"memory_len": -1}, "at least 0"),
        ({"rel_pos_params_sharing": "false"}, "true or false"),
        ({"task_type_vocab_size": 0}, "task_type_vocab_size"),
    ],
)
def test_a_bad_configuration_names_the_key(changes, message, changed_config):
    with pytest.raises(InputError, match=message):
        read_config(changed_config(**changes))


def test_a_missing_or_broken_configuration(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'tiny'"):
        read_config("tinny")
    (tmp_path / "config.json").write_text('{\n"hidden_size": 8,\n')
    with pytest.raises(InputError, match="line 3: not valid JSON"):
        read_config(tmp_path / "config.json")


def test_flags_supply_what_the_weights_lack(bare, static, changed_config):
    with pytest.raises(InputError, match="give --ernie_config_path"):
        load_weights(bare)
    assert load_weights(bare, Overrides(changed_config())).tokenizer is None
    weights = load_weights(bare, Overrides(changed_config(epsilon=9e-4), static / "vocab.txt"))
    assert (weights.config.layer_norm_eps, weights.tokenizer.vocab_size) == (9e-4, 128)


def test_flags_that_agree_with_the_weights_pass(static, huggingface, caplog):
    load_weights(static, Overrides(static / "ernie_config.json", static / "vocab.txt", "FullTokenizer"))
    bert = huggingface / "bert"
    load_weights(bert, Overrides(bert / "config.json", bert / "vocab.txt", "FullTokenizer", True, False, False))
    assert not caplog.text


def test_flags_that_contradict_the_weights_are_errors(static, huggingface, changed_config, tmp_path):
    with pytest.raises(InputError, match="num_attention_heads is 8"):
        load_weights(static, Overrides(changed_config(num_attention_heads=8)))
    with pytest.raises(InputError, match="differs from the vocabulary"):
        load_weights(static, Overrides(vocab_path=write_vocabulary(tmp_path / "other.txt", 128)))
    with pytest.raises(InputError, match="--tokenizer BPETokenizer"):
        load_weights(huggingface / "bert", Overrides(tokenizer="BPETokenizer"))


def test_overruled_settings_are_reported(static, huggingface, changed_config, caplog):
    assert load_weights(static, Overrides(changed_config(epsilon=9e-4))).config.layer_norm_eps == 1e-12
    load_weights(huggingface / "bert", Overrides(do_lower_case=False))
    assert "keeps layer_norm_eps" in caplog.text and "--do_lower_case has no effect" in caplog.text


def test_a_bare_vocabulary_is_read_as_the_flags_say(static):
    assert load_weights(static).tokenizer.tokenize("W5") == ["w5"]
    assert load_weights(static, Overrides(do_lower_case=False)).tokenizer.tokenize("W5") == ["[UNK]"]


@pytest.mark.parametrize(
    ("size", "fits_weights", "fits_random"), [(126, True, True), (70, False, True), (129, False, False)]
)
def test_the_vocabulary_must_fit_the_table(size, fits_weights, fits_random, bare, static, tmp_path):
    overrides = Overrides(static / "ernie_config.json", write_vocabulary(tmp_path / "words.txt", size))
    for fits, load in (
        (fits_weights, lambda flags: load_weights(bare, flags)),
        (fits_random, random_weights),
    ):
        if fits:
            assert load(overrides).tokenizer.vocab_size == size
        else:
            with pytest.raises(InputError, match=f"has {size} tokens"):
                load(overrides)


def test_random_weights(static):
    weights = random_weights(Overrides(static / "ernie_config.json", rel_pos_params_sharing=True))
    assert weights.config == replace(load_weights(static).config, rel_pos_params_sharing=True)
    assert (weights.tensors, weights.layout, weights.tokenizer.vocab_size) == ({}, "original", 128)
    assert "random weights" in weights.summary()
    assert random_weights(Overrides("tiny")).tokenizer is None
    with pytest.raises(InputError, match="Give --model"):
        random_weights(Overrides())
