import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal

from ernie.models.loading import load_weights
from ernie.weights import read_tensors, write_tensors
from tokenization import InputError


def forward(weights, ids):
    """One BERT layer and its head in NumPy, so that the names are checked without an encoder."""
    config, tensors = weights.config, weights.tensors

    def dense(x, name):
        return x @ tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + config.layer_norm_eps)
        return x * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    def activate(x):
        return x * ((x > 0) if config.hidden_act == "relu" else (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2)

    x = tensors["encoder.words.weight"][ids] + tensors["encoder.positions.weight"][: len(ids)]
    x = x + tensors["encoder.token_types.weight"][0] + tensors.get("encoder.tasks.weight", [0])[0]
    x, layer = norm(x, "encoder.embedding_norm"), "encoder.layers.0"
    query, key, value = (
        dense(x, f"{layer}.{name}").reshape(len(ids), -1, config.head_size).swapaxes(0, 1)
        for name in ("query", "key", "value")
    )
    scores = np.exp(query @ key.swapaxes(1, 2) / config.head_size**0.5)
    attended = (scores / scores.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)
    x = norm(x + dense(attended, f"{layer}.output"), f"{layer}.attention_norm")
    x = norm(x + dense(activate(dense(x, f"{layer}.expand")), f"{layer}.contract"), f"{layer}.output_norm")
    if "head.classifier.weight" in tensors:
        return x, dense(np.tanh(dense(x[0], "head.pooler")), "head.classifier")
    features = norm(activate(dense(x, "head.masked_lm.transform")), "head.masked_lm.norm")
    return x, features @ tensors["encoder.words.weight"].T + tensors["head.masked_lm.bias"]


@pytest.fixture
def altered_bert(huggingface, copy):
    def alter(tensors=(), **settings):
        folder = copy(huggingface / "bert")
        write_tensors(folder / "model.safetensors", read_tensors(folder / "model.safetensors") | dict(tensors))
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | settings))
        return folder

    return alter


@pytest.mark.parametrize("name", ["bert", "roberta", "ernie"])
def test_the_tensors_reproduce_transformers(name, huggingface):
    recorded = np.load(huggingface / "outputs.npz")
    hidden, logits = forward(load_weights(huggingface / name), recorded["input_ids"])
    assert_allclose(hidden, recorded[f"{name}/hidden"], atol=1e-5)
    assert_allclose(logits, recorded[f"{name}/logits"], atol=1e-5)


@pytest.mark.parametrize(
    ("file", "tolerance"),
    [
        ("pytorch_model.bin", 0),
        ("legacy.bin", 0),
        ("float16.bin", 2**-10),
        ("bfloat16.bin", 2**-8),
        ("bfloat16.safetensors", 2**-8),
    ],
)
def test_every_file_format_gives_the_same_tensors(file, tolerance, huggingface):
    expected, found = load_weights(huggingface / "bert"), load_weights(huggingface / "bert" / file)
    assert found.tensors.keys() == expected.tensors.keys()
    for name, tensor in found.tensors.items():
        assert tensor.dtype == np.float32 and tensor.flags.c_contiguous and tensor.flags.writeable
        assert_allclose(tensor, expected.tensors[name], rtol=tolerance)


def test_shards_are_joined(huggingface, copy):
    folder = copy(huggingface / "roberta")
    tensors = read_tensors(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    files = {name: f"model-0000{index % 2 + 1}-of-00002.safetensors" for index, name in enumerate(tensors)}
    for file in set(files.values()):
        write_tensors(folder / file, {name: tensors[name] for name in tensors if files[name] == file})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    for source in (folder, folder / "model-00001-of-00002.safetensors"):
        assert_equal(load_weights(source).tensors, load_weights(huggingface / "roberta").tensors)
    (folder / "model-00002-of-00002.safetensors").unlink()
    with pytest.raises(InputError, match="Copy every shard"):
        load_weights(folder)


def test_labels_come_from_a_trained_head(huggingface):
    assert load_weights(huggingface / "bert").labels == ["neg", "mixed", "pos"]
    assert load_weights(huggingface / "roberta").labels is None


def test_copies_and_buffers_are_set_aside(huggingface):
    set_aside = load_weights(huggingface / "ernie").set_aside
    assert set_aside["cls.predictions.decoder.weight"] == "tied copy"
    assert set_aside["ernie.embeddings.position_ids"] == "buffer"


def test_an_untied_decoder_is_kept(altered_bert):
    decoder = np.arange(160, dtype=np.float32).reshape(20, 8)
    shapes = {
        "dense.weight": (8, 8),
        "dense.bias": 8,
        "layer_norm.weight": 8,
        "layer_norm.bias": 8,
        "bias": 20,
    }
    head = {f"lm_head.{name}": np.ones(shape, np.float32) for name, shape in shapes.items()}
    weights = load_weights(altered_bert(head | {"lm_head.decoder.weight": decoder}))
    assert_equal(weights.tensors["head.masked_lm.decoder"], decoder.T)


def test_the_class_tells_a_tagger_from_a_classifier(altered_bert):
    weights = load_weights(altered_bert(architectures=["BertForTokenClassification"]))
    assert weights.tensors["head.tagger.weight"].shape == (8, 3)
    assert "head.classifier.weight" not in weights.tensors


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "deberta"}, "'deberta' is not supported.*ernie, bert, roberta.*modernbert"),
        ({"position_embedding_type": "relative_key"}, "relative_key"),
        ({"hidden_act": "mish"}, "gelu, gelu_tanh, relu"),
        ({"id2label": {"0": "neg", "1": "pos"}}, "id2label has 2 entries"),
        ({"tensors": {"bert.encoder.layer.0.adapter.weight": np.ones(2)}}, "adapter"),
        ({"tensors": {"bert.pooler.dense.bias": np.ones(8, np.int8)}}, "quantized"),
    ],
)
def test_what_cannot_be_reproduced_is_refused(changes, message, altered_bert):
    with pytest.raises(InputError, match=message):
        load_weights(altered_bert(**changes))
