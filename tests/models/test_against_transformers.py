import numpy as np
import pytest
from helpers import FIXTURES, hub_weights
from recorded import model_of, run

from ernie.models.loading import load_weights
from ernie.tasks import Example
from reader.batches import Batcher
from reader.corpus import Corpus


@pytest.mark.hub
@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "distilbert/distilroberta-base",
        "google-bert/bert-base-chinese",
    ],
)
@pytest.mark.slow
def test_real_models_from_text_to_hidden_states(name):
    """With memory switched on: a document of one segment must not notice."""
    recorded = np.load(FIXTURES / "transformers/hidden_states.npz")
    model = model_of(hub_weights(name), memory_len=32)
    for kind in ("single", "pair"):
        key = f"{name.split('/')[1]}/{kind}"
        text, text_b = [*recorded[f"{key}/texts"].tolist(), None][:2]
        corpus = Corpus.tokenize([Example(0, text, text_b, None, "")], model.spec.tokenizer)
        batcher = Batcher(corpus, model.spec.segmenter, True, 512)
        [[chain]] = batcher.chains([0])
        [batch] = batcher.batches(chain)
        assert batch.token_ids[0].tolist() == recorded[f"{key}/ids"].tolist()
        [states], _, _ = run(model, batch.token_ids, batch.mask, type_ids=batch.type_ids)
        np.testing.assert_allclose(states[:, ::8], recorded[f"{key}/hidden"], rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["bert", "roberta", "ernie"])
def test_tiny_models_with_their_heads(name):
    recorded = np.load(FIXTURES / "huggingface/outputs.npz")
    ids = recorded["input_ids"][None]
    [states], logits, _ = run(model_of(load_weights(FIXTURES / "huggingface" / name)), ids, np.ones_like(ids))
    np.testing.assert_allclose(states, recorded[f"{name}/hidden"], rtol=0, atol=1e-5)
    if name != "ernie":  # whose head is a masked LM
        np.testing.assert_allclose(logits.numpy()[0], recorded[f"{name}/logits"], rtol=0, atol=1e-5)
