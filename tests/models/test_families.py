"""What every family owes: transformers' numbers, and all that a model goes through."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import ranks
from helpers import FIXTURES, VOCABULARY, assert_same_weights, events, hub_weights, probabilities, slow_but, tensors
from recorded import model_of, paddle, run

import ernie
from ernie.models import FAMILIES
from ernie.models.families import encoder_shapes
from ernie.models.loading import load_weights, read_config
from ernie.models.nn.layers import stored_parameters
from ernie.tasks import Example
from reader.batches import Batcher
from reader.corpus import Corpus

TINY = FIXTURES / "families"
RECORDED = np.load(TINY / "outputs.npz")
NEW = [path.name for path in sorted(TINY.iterdir()) if (path / "config.json").is_file()]
SOURCES = {name: TINY / name for name in NEW} | {
    "ernie_doc": FIXTURES / "reference/static",
    "ernie": FIXTURES / "reference/paddlenlp/ernie",
}
TEXTS = ["w5", "w30 w7 " * 30, "w26 " * 14]


def test_every_family_is_swept():
    assert {load_weights(source).config.architecture for source in SOURCES.values()} == FAMILIES.keys()


@pytest.mark.parametrize("name", NEW)
def test_padded_and_packed_match_transformers(name):
    ids, mask, expected = RECORDED["input_ids"], RECORDED["attention_mask"], RECORDED[f"{name}/hidden"]
    hidden = ernie.models.from_pretrained(TINY / name)(ids, mask).last_hidden_state.numpy()
    np.testing.assert_allclose(hidden[mask > 0], expected[mask > 0], rtol=0, atol=1e-4)
    weights = load_weights(TINY / name)
    assert "unknown" not in weights.set_aside.values()
    states, logits, _ = run(model_of(weights), ids, mask)
    np.testing.assert_allclose(np.concatenate(states), expected[mask > 0], rtol=0, atol=1e-4)
    if "head.classifier.bias" in weights.tensors:
        np.testing.assert_allclose(logits.numpy(), RECORDED[f"{name}/logits"], rtol=0, atol=1e-4)
    if "head.masked_lm.bias" in weights.tensors:
        head = ernie.load(TINY / name).engine.model.head.masked_lm
        np.testing.assert_allclose(head(paddle.to_tensor(hidden[0, :4])), RECORDED[f"{name}/logits"], atol=1e-4)


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.parametrize("name", [key.removesuffix("/pair") for key in RECORDED if key.endswith("/pair")])
def test_real_weights_from_text_to_hidden_states(name):
    model, (long, short) = model_of(hub_weights(name), max_seq_len=512), RECORDED["texts"].tolist()
    examples = [Example(0, *texts, None, "") for texts in ((long, None), (short, None), (long, short))]
    batcher = Batcher(Corpus.tokenize(examples, model.spec.tokenizer), model.spec.segmenter, False, 1024)
    both, pair = (next(batcher.batches(batcher.chains(rows)[0][0])) for rows in ([0, 1], [2]))
    assert both.token_ids.tolist() == RECORDED[f"{name}/ids"].tolist()
    assert pair.token_ids[0].tolist() == RECORDED[f"{name}/pair"].tolist()
    tolerance = 1e-3 if "ModernBERT" in name else 1e-4  # transformers' own float32 is 2.5e-4 from its float64 there
    model.eval()
    with paddle.no_grad():
        hidden = model.encoder(both.token_ids, both.mask).last_hidden_state.numpy()[:, :, ::64]
    np.testing.assert_allclose(hidden[both.mask], RECORDED[f"{name}/hidden"][both.mask], rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", SOURCES)
def test_an_encoder_is_an_ordinary_layer(name):
    config = replace(load_weights(SOURCES[name]).config, hidden_dropout_prob=0.2)
    encoder, ids = ernie.models.from_config(config), paddle.to_tensor([[1, 9, 8, 2], [1, 7, 7, 2]])
    parameters = stored_parameters(encoder)
    assert {f"encoder.{key}": tuple(value.shape) for key, value in parameters.items()} == encoder_shapes(config)
    assert all(value.numpy().std() > 0 for value in parameters.values() if value.ndim > 1)

    def states():
        return encoder(ids).last_hidden_state

    assert states().shape == [2, 4, config.hidden_size] and not paddle.equal_all(states(), states())
    encoder.eval()
    assert paddle.equal_all(states(), states())
    frozen = list(parameters.values())[::2]
    for value in frozen:
        value.stop_gradient = True
    (states() * paddle.randn(states().shape)).sum().backward()
    assert all((value.grad is None) == value.stop_gradient for value in parameters.values())


def served(predictor):
    """Its answers to TEXTS through the server's application, in this process."""
    pytest.importorskip("fastapi")
    from fastapi.testclient import TestClient

    from ernie.inference.serving.app import build_app
    from ernie.inference.serving.options import ServerOptions

    with ThreadPoolExecutor(1) as thread, TestClient(build_app(predictor, thread, ServerOptions())) as client:
        return client.post("/predict", json={"texts": TEXTS}).raise_for_status().json()["predictions"]


@pytest.mark.parametrize("name", slow_but("ernie_doc", SOURCES))
def test_it_trains_freezes_resumes_serves_and_exports(name, reviews, tmp_path):
    layers = load_weights(SOURCES[name]).config.num_hidden_layers // 2
    flags = {"model": SOURCES[name], "vocab_path": VOCABULARY, "train_set": reviews[0], "dev_set": reviews[1]}
    flags |= {"max_seq_len": 16, "epoch": 6, "batch_size": 8, "learning_rate": 1e-2, "validation_steps": 9}
    flags |= {"freeze_layers": layers, "use_recompute": True, "device": "cpu", "head_rate_ratio": 1}
    ernie.train(**flags, checkpoints=tmp_path / "run", skip_steps=3)
    first, *_, last = (line["loss"] for line in events(tmp_path / "run", "train"))
    assert last < first
    before, after = load_weights(SOURCES[name]).tensors, tensors(tmp_path / "run/last")
    moved = {key for key in before.keys() & after.keys() if not np.array_equal(before[key], after[key])}
    assert "encoder.layers.1.query.weight" in moved
    assert not any(key.startswith(("encoder.words", "encoder.layers.0.")) for key in moved)

    for stop_after in (5, None):
        ranks.train(flags | {"checkpoints": tmp_path / "broken", "faults": {"stop_after": stop_after}})
    assert_same_weights(tensors(tmp_path / "broken/last"), after)

    predictor = ernie.load(tmp_path / "run")
    expected = probabilities(predictor.predict(TEXTS))
    np.testing.assert_allclose(probabilities(served(predictor)), expected, atol=1e-6)
    pytest.importorskip("paddle2onnx")
    for runtime in ("onnx", "paddle") if name in NEW else ():  # the contract of the tasks exports the others
        ernie.export(model=tmp_path / "run", format=runtime, output=tmp_path / runtime)
        np.testing.assert_allclose(probabilities(served(ernie.load(tmp_path / runtime))), expected, atol=1e-4)


@pytest.mark.parametrize("name", SOURCES)
def test_memory_runs_through_padded_calls_or_is_refused(name):
    if FAMILIES[load_weights(SOURCES[name]).config.architecture].no_memory:
        with pytest.raises(ernie.InputError, match=r"--memory_len 4: .* carries no memory"):
            ernie.models.from_pretrained(SOURCES[name], memory_len=4)
        return
    model = model_of(load_weights(SOURCES[name]), memory_len=4, max_seq_len=6)
    model.eval()
    tokens = [np.arange(5, stop, dtype=np.int32) for stop in (18, 11, 6)]
    batcher = Batcher(Corpus.of_tokens([(ids, ids[:0]) for ids in tokens]), model.spec.segmenter, True, 99)
    padded = packed = None
    for batch in batcher.batches(batcher.chains(range(3))[0][0]):
        outputs, packed = model(model.pack(batch), packed, model.encoder.step_cache())
        hidden, padded = model.encoder(batch.token_ids, batch.mask, memory=padded and padded.select(batch.memory_rows))
        if model.head.pooling == "pooler":
            feature = model.head.activation(model.head.pooler(hidden[:, -1 if model.encoder.cls_last else 0]))
            np.testing.assert_allclose(model.head.classifier(feature), outputs["logits"], atol=1e-5)
        if packed:
            going_on = [segment.continues for segment in batch.segments]
            np.testing.assert_allclose(*(paddle.stack(one).numpy()[:, going_on] for one in (padded, packed)), atol=1e-5)


def test_a_segment_that_is_too_long_is_refused():
    with pytest.raises(ernie.InputError, match="at most 48"):
        ernie.models.from_pretrained(TINY / "distilbert")(np.ones((1, 49), np.int64))


def test_an_option_that_is_not_implemented_is_refused(tmp_path):
    path = shutil.copy(TINY / "modernbert/config.json", tmp_path)
    raw = json.loads((tmp_path / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(raw | {"layer_types": ["sliding_attention"] * 3}))
    with pytest.raises(ernie.InputError, match=r"ModernBERT.*layer_types"):
        read_config(path)
