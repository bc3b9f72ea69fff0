import json
import shutil
import tracemalloc

import numpy as np
import pytest
from helpers import FIXTURES, hub_weights, probabilities, tiny_flags
from toys import write_lines

import ernie
from ernie.inference.embedding import write_vectors

TINY = FIXTURES / "families"
RECORDED = np.load(TINY / "outputs.npz")


@pytest.fixture
def embed(tmp_path):
    def run(model, texts, **flags):
        rows = write_lines(tmp_path / "texts.jsonl", [{"text": text} for text in texts])
        summary = ernie.embed(model=model, input=rows, output=tmp_path / "vectors.npy", **flags)
        vectors = np.load(tmp_path / "vectors.npy")
        assert vectors.dtype == np.float32 and vectors.shape == (len(texts), summary["dimensions"])
        return vectors

    return run


def test_every_pooling_and_a_dense_layer_match_sentence_transformers(embed):
    np.testing.assert_allclose(embed(TINY / "distilbert", ["w7 w9 w11", "w30"]), RECORDED["pooled"], atol=1e-5)


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", None),
        pytest.param("intfloat/e5-small-v2", "query: ", marks=pytest.mark.slow),
        pytest.param("sentence-transformers/sentence-t5-base", None, marks=pytest.mark.slow),
    ],
)
def test_real_models_match_sentence_transformers(embed, name, prefix):
    hub_weights(name)
    found = embed(name, RECORDED["texts"].tolist(), text_prefix=prefix)
    np.testing.assert_allclose(found, RECORDED[f"{name}/vectors"], rtol=0, atol=1e-4)


def test_a_long_document_is_the_mean_of_its_segments_each_with_the_prefix(embed):
    pieces = embed(TINY / "mpnet", ["w99 w5 w6 w7", "w99 w8 w9 w10"])
    [whole] = embed(TINY / "mpnet", ["w5 w6 w7 w8 w9 w10"], max_seq_len=6, text_prefix="w99 ")
    np.testing.assert_allclose(whole, pieces.mean(0), atol=1e-5)


def test_a_trained_model_embeds_and_keeps_its_prefix(architecture, embed, reviews, tmp_path):
    ernie.train(**tiny_flags(architecture, reviews, tmp_path, text_prefix="w99", max_steps=1))
    assert embed(tmp_path / "run", ["w5 " * 40, "w6"]).shape == (2, 32)
    own, same, other = (
        ernie.load(tmp_path / "run", text_prefix=prefix).predict(["w5"]) for prefix in (None, "w99", "w98")
    )
    assert own == same and (probabilities(own) != probabilities(other)).all()
    assert ernie.load_tokenizer(tmp_path / "run").tokenize("w5 w6") == ["w5", "w6"]


def test_a_module_that_is_not_implemented_is_named(embed, tmp_path):
    folder = shutil.copytree(TINY / "distilbert", tmp_path / "model")
    (folder / "modules.json").write_text(json.dumps([{"path": "1_LSTM", "type": "sentence_transformers.models.LSTM"}]))
    with pytest.raises(ernie.InputError, match=r"modules\.json.*LSTM"):
        embed(folder, ["w5"])


def test_vectors_are_written_without_being_held(tmp_path):
    tracemalloc.start()
    write_vectors((np.full(256, n, np.float32) for n in range(10_000)), tmp_path / "many.npy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000 and np.load(tmp_path / "many.npy")[:, 7].tolist() == list(range(10_000))
