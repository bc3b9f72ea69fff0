import errno
import json

import numpy as np
import pytest
from numpy.testing import assert_equal

from ernie.models.loading import load_weights, read_config, read_description, save_model_folder
from ernie.weights import read_tensors, write_tensors
from tokenization import InputError

SETTINGS = {"task": {"labels": ["差", "好"]}, "reading": {"doc_stride": 8}}


@pytest.fixture
def weights(static):
    weights = load_weights(static)
    weights.tensors["encoder.layers.0.memory_bias"] = np.full(4, -2, np.float32)
    weights.tensors["head.anything.weight"] = np.ones((2, 2), np.float32)
    return weights


@pytest.fixture
def saved(weights, tmp_path):
    folder = tmp_path / "run/best"
    folder.mkdir(parents=True)
    save_model_folder(folder, weights.config, weights.tokenizer, weights.tensors, SETTINGS)
    return folder


def test_a_saved_model_comes_back_unchanged(weights, saved):
    for source in (saved, saved / "model.safetensors"):
        loaded = load_weights(source)
        assert (loaded.layout, loaded.config, loaded.settings) == ("ours", weights.config, SETTINGS)
        assert loaded.tokenizer.fingerprint == weights.tokenizer.fingerprint
        assert_equal(loaded.tensors, weights.tensors)
    assert read_config(saved / "config.json") == weights.config


def test_a_run_folder_means_its_best_model(weights, saved):
    (last := saved.with_name("last")).mkdir()
    save_model_folder(last, weights.config, weights.tokenizer, weights.tensors, {})
    assert load_weights(saved.parent).settings == SETTINGS


def test_a_description_needs_no_tensors_but_a_model_does(saved):
    (saved / "model.safetensors").unlink()
    assert read_description(saved)[2] == SETTINGS
    with pytest.raises(InputError, match=r"model\.safetensors: no such file"):
        load_weights(saved)


def test_tensors_need_their_description(saved):
    (saved / "config.json").unlink()
    with pytest.raises(InputError, match="whole folder"):
        load_weights(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    (saved / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"format_version 99.*Upgrade"):
        load_weights(saved)


def test_a_missing_encoder_tensor_is_an_error(weights, saved):
    del weights.tensors["encoder.words.weight"]
    write_tensors(saved / "model.safetensors", weights.tensors)
    with pytest.raises(InputError, match=r"lack encoder\.words\.weight"):
        load_weights(saved)


def test_strided_arrays_and_scalars_survive(tmp_path):
    tensors = {"transposed": np.arange(6.0).reshape(2, 3).T, "step": np.array(7)}
    write_tensors(tmp_path / "state.safetensors", tensors)
    loaded = read_tensors(tmp_path / "state.safetensors")
    assert_equal(loaded, tensors)
    assert loaded["step"].shape == ()


def test_tensor_files_get_ordinary_permissions(saved):
    (saved / "plain").touch()
    assert (saved / "model.safetensors").stat().st_mode == (saved / "plain").stat().st_mode


def test_a_failed_write_is_an_os_error(tmp_path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            write_tensors(tmp_path / "big.safetensors", {"values": np.zeros(10_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())
