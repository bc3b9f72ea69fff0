import json
import random
import shutil

import numpy as np
import pytest
from helpers import probabilities, python, tiny_flags, words

import ernie
from ernie.inference.export import exporter

pytest.importorskip("paddle2onnx")

one_encoder = pytest.mark.parametrize("architecture", ["ernie"], indirect=True)

LENGTHS = (1, 510, 511, 1021, 5000, 37, 2, 300)
TEXTS = [words(random.Random(count), count) for count in LENGTHS]


@pytest.fixture(scope="module")
def source(architecture, reviews, tmp_path_factory):
    """Tiny, but with the real segment and memory lengths."""
    folder = tmp_path_factory.mktemp("source")
    config = {"max_position_embeddings": 512, "memory_len": 128, "num_attention_heads": 2}
    ernie.train(**tiny_flags(architecture, reviews, folder, config=config, epoch=2))
    return folder / "run/best"


@pytest.mark.parametrize("runtime", ["onnx", "paddle"])
@pytest.mark.slow
def test_exports_agree_at_any_length_and_batch(source, runtime, tmp_path, capfd):
    assert ernie.export(model=source, format=runtime, output=tmp_path / "made")["largest_difference"] < 1e-4
    assert capfd.readouterr().out == ""
    moved = (tmp_path / "made").rename(tmp_path / "moved")
    for flags in ({}, {"doc_stride": 500, "repeat_input": True}):  # the second leaves short last segments
        expected = probabilities(ernie.load(source, **flags).predict(TEXTS))
        model = ernie.load(moved, max_batch_tokens=8 * 512, **flags)
        for size in (1, 3, 8):
            np.testing.assert_allclose(
                probabilities(model.predict(TEXTS, batch_size=size)), expected, rtol=0, atol=1e-4
            )


@pytest.mark.slow
def test_an_onnx_export_predicts_without_paddle(trained, reviews, tmp_path):
    ernie.export(model=trained / "best", output=tmp_path / "onnx", int8=True, memory_len=0)
    code = "import sys; sys.modules['paddle'] = None; from ernie.cli import main; sys.exit(main(sys.argv[1:]))"
    result = python("-c", code, "predict", "--model", tmp_path / "onnx", "--input", reviews[1])
    texts = [line.split("\t")[2] for line in reviews[1].read_text().splitlines()[1:]]
    expected = probabilities(ernie.load(trained / "best", memory_len=0).predict(texts))
    found = probabilities(map(json.loads, result.stdout.splitlines()))
    assert 0 < np.abs(found - expected).max() < 0.1, result.stderr


@pytest.mark.slow
@one_encoder
def test_nothing_is_replaced_unasked_or_by_a_bad_export(trained, reviews, tmp_path, monkeypatch):
    model, output = shutil.copytree(trained / "best", tmp_path / "model"), tmp_path / "export"
    with pytest.raises(ernie.InputError, match="something else is there"):
        ernie.export(model=model, output=model, overwrite=True)
    ernie.export(model=model, output=output)
    with pytest.raises(ernie.InputError, match="--overwrite true"):
        ernie.export(model=model, output=output)
    monkeypatch.setattr(exporter, "largest_difference", lambda *models: 0.01)
    with pytest.raises(ernie.InputError, match="was not kept"):
        ernie.export(model=model, output=output, format="paddle", overwrite=True)
    with pytest.raises(ernie.InputError, match="only predicts"):
        ernie.train(model=output, train_set=reviews[0], checkpoints=tmp_path / "run")
    (output / "model.onnx").write_bytes((output / "model.onnx").read_bytes()[:-1])
    with pytest.raises(ernie.InputError, match=r"model\.onnx is missing or damaged"):
        ernie.load(output)


@pytest.mark.slow
@one_encoder
def test_an_export_is_found_as_a_model_is_and_says_what_is_wrong(trained, tmp_path, monkeypatch, caplog):
    export = tmp_path / "above/onnx"
    ernie.export(model=trained / "best", output=export)
    expected = ernie.load(export).predict(["w5"])
    monkeypatch.setenv("HOME", str(tmp_path))
    for source in ("~/above/onnx", export.parent, shutil.make_archive(tmp_path / "packed", "gztar", export)):
        assert ernie.load(source).predict(["w5"]) == expected

    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CUDAExecutionProvider"])  # but it cannot start
    ernie.load(export, use_cuda=True)
    assert "Going on with the CPU" in caplog.text
    with pytest.raises(ernie.InputError, match="sees no GPU"):
        ernie.load(export, device="gpu")

    (export / "config.json").write_text((export / "config.json").read_text().replace('"files"', '"lost"'))
    with pytest.raises(ernie.InputError, match=r"config\.json is damaged"):
        ernie.load(export)
