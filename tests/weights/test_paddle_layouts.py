import json
import pickle
import shutil
import struct
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_equal

from ernie.models.families import encoder_shapes
from ernie.models.loading import Overrides, load_weights
from ernie.weights.paddlenlp import read_pdparams
from tokenization import InputError


def write_variable(path, values):
    description = b"\x08\x05"
    for size in values.shape:
        description += b"\x10" + (bytes([size]) if size < 128 else bytes([size & 0x7F | 0x80, size >> 7]))
    header = struct.pack("<IQIi", 0, 0, 0, len(description))
    path.write_bytes(header + description + values.astype("<f4").tobytes())


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_both_layouts_give_equal_tensors(static, paddlenlp):
    original, port = load_weights(static), load_weights(paddlenlp / "ernie_doc")
    assert (original.layout, port.layout) == ("original", "paddlenlp")
    assert original.config == port.config
    assert (original.config.padded_length, original.config.position_rows) == (16, 36)
    assert_equal(original.tensors, port.tensors)
    assert len(original.tensors) == 59
    assert original.tensors.keys() > encoder_shapes(original.config).keys()
    assert port.labels is None
    for tensor in [*original.tensors.values(), *port.tensors.values()]:
        assert type(tensor) is np.ndarray
        assert tensor.dtype == np.float32 and tensor.flags.c_contiguous and tensor.flags.writeable


@pytest.mark.parametrize("form", ["folder", "variable", "grandparent", "gztar", "zip"])
def test_every_way_to_name_the_weights_gives_the_same(form, static, copy, tmp_path):
    folder = copy(static)
    paths = {
        "folder": folder / "params",
        "variable": folder / "params/word_embedding",
        "grandparent": tmp_path,
    }
    source = paths.get(form) or shutil.make_archive(tmp_path / "model", form, tmp_path, "static")
    weights, expected = load_weights(source), load_weights(static)
    assert_equal(weights.tensors, expected.tensors)
    assert weights.tokenizer.fingerprint == expected.tokenizer.fingerprint


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_pdparams_without_the_model_prefix(protocol, static, paddlenlp, tmp_path):
    stored = read_pdparams(paddlenlp / "ernie_doc/model_state.pdparams")
    bare = {name.removeprefix("ernie_doc."): tensor for name, tensor in stored.items()}
    (tmp_path / "bare.pdparams").write_bytes(pickle.dumps(bare, protocol))
    weights = load_weights(tmp_path / "bare.pdparams", Overrides(static / "ernie_config.json"))
    assert_equal(weights.tensors, load_weights(static).tensors)


def test_sharing_is_detected_from_the_names(static):
    weights = load_weights(static / "params_shared.tar.gz")
    assert weights.config.rel_pos_params_sharing
    assert "encoder.biases.content" in weights.tensors
    with pytest.raises(InputError, match="--rel_pos_params_sharing false"):
        load_weights(static / "params_shared.tar.gz", Overrides(rel_pos_params_sharing=False))


def test_a_training_checkpoint_loses_its_optimizer_and_step_counter(shared_reference, caplog):
    weights = load_weights(shared_reference / "static/step_3.tar.gz")
    assert len(weights.tensors) + len(weights.set_aside) == 305
    assert weights.set_aside["@LR_DECAY_COUNTER@"] == "optimizer state"
    assert "unknown" not in caplog.text


def test_pretraining_heads_are_kept_and_the_rest_is_accounted_for(static, copy, caplog):
    params = copy(static) / "params"
    shapes = {
        **{"mask_lm_trans_fc.w_0": (32, 32), "mask_lm_trans_fc.b_0": (32,), "mask_lm_out_fc.b_0": (128,)},
        **{"mask_lm_trans_layer_norm_scale": (32,), "mask_lm_trans_layer_norm_bias": (32,)},
        **{"multi_sent_sorted_fc.w_0": (32, 33), "multi_sent_sorted_fc.b_0": (33,)},
        **{"cls_out_b_moment1_0": (3,), "mystery": (1,)},
    }
    for name, shape in shapes.items():
        write_variable(params / name, np.ones(shape))
    weights = load_weights(params)
    assert weights.tensors["head.reorder.weight"].shape == (32, 33)
    assert weights.set_aside == {"cls_out_b_moment1_0": "optimizer state", "mystery": "unknown"}
    assert "mystery" in caplog.text
    assert "masked_lm" in weights.summary() and "optimizer state (1)" in weights.summary()


@pytest.mark.parametrize(
    ("removed", "message"),
    [
        ("encoder_layer_1_ffn_fc_0.w_0", "lack encoder.layers.1.expand.weight"),
        ("pooled_fc*", "lack head.pooler"),
        ("cls_out_b", "lack head.classifier.bias"),
    ],
)
def test_a_missing_tensor_is_an_error(removed, message, static, copy):
    folder = copy(static)
    for path in (folder / "params").glob(removed):
        path.unlink()
    with pytest.raises(InputError, match=message):
        load_weights(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_hidden_layers": 1}, "no place for encoder_layer_1"),
        ({"vocab_size": 130}, r"word_embedding has shape \[128, 32\]"),
        ({"memory_len": 8}, r"pos_embedding has shape \[36, 32\]"),
    ],
)
def test_a_configuration_that_does_not_fit_is_an_error(change, message, static, copy):
    folder = copy(static)
    edit_json(folder / "ernie_config.json", **change)
    with pytest.raises(InputError, match=message):
        load_weights(folder)


def test_diverged_weights_are_refused(static, copy):
    folder = copy(static)
    write_variable(folder / "params/pooled_fc.b_0", np.full(32, np.nan))
    with pytest.raises(InputError, match=r"pooled_fc\.b_0 holds NaN"):
        load_weights(folder)


def test_plain_ernie_embeds_padding_as_zeros(paddlenlp):
    weights = load_weights(paddlenlp / "ernie")
    words = weights.tensors["encoder.words.weight"]
    assert not words[0].any() and words[1].any()
    assert (weights.config.task_type_vocab_size, weights.config.type_vocab_size) == (3, 4)


def test_older_paddlenlp_configurations_name_the_head(paddlenlp, copy):
    folder = copy(paddlenlp / "ernie")
    encoder = json.loads((folder / "config.json").read_text())
    del encoder["model_type"], encoder["architectures"]
    (folder / "config.json").unlink()
    older = {"init_class": "ErnieForTokenClassification", "init_args": [encoder]}
    (folder / "model_config.json").write_text(json.dumps(older))
    assert load_weights(folder).tensors["head.tagger.weight"].shape == (32, 3)


def test_loading_imports_neither_paddle_nor_torch(paddlenlp, huggingface):
    program = (
        "import sys; from ernie.weights import load_weights; [load_weights(path) for path in sys.argv[1:]];"
        "assert not {'paddle', 'torch'} & sys.modules.keys()"
    )
    command = [sys.executable, "-c", program, paddlenlp / "ernie", huggingface / "ernie"]
    subprocess.run(command, check=True, cwd=huggingface.parents[2])
