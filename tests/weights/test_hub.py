import pytest
from huggingface_hub import constants

from ernie.models.loading import Overrides, load_weights, random_weights
from ernie.weights import DownloadError, derive_english_vocabulary, locate
from tokenization import BPETokenizer, InputError

FILES = "/nghuyong/ernie-3.0-nano-zh/resolve/main/"


@pytest.fixture
def hub(server, huggingface, tmp_path, monkeypatch):
    """A stand-in for the hub, which offers the tiny BERT under a published name."""
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr("huggingface_hub.file_download.HUGGINGFACE_CO_URL_TEMPLATE", template, raising=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    server.files = {FILES + path.name: path.read_bytes() for path in (huggingface / "bert").iterdir()}
    return server


def test_only_needed_files_are_fetched_and_only_once(hub):
    assert load_weights("ernie-3.0-nano-zh").tokenizer.vocab_size == 20
    requested = {path for method, path, _ in hub.requests if method == "GET"}
    fetched = {path.removeprefix(FILES) for path in requested & hub.files.keys()}
    assert fetched == {"config.json", "tokenizer_config.json", "vocab.txt", "model.safetensors"}
    hub.stop()
    assert load_weights("ernie-3.0-nano-zh").labels == ["neg", "mixed", "pos"]


def test_a_model_without_safetensors(hub):
    del hub.files[FILES + "model.safetensors"]
    assert (locate("ernie-3.0-nano-zh") / "pytorch_model.bin").is_file()


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub):
    hub.files[FILES + "config.json"] = b'{"model_type": "gpt2"}'
    with pytest.raises(InputError, match="'gpt2' is not supported"):
        load_weights("nghuyong/ernie-3.0-nano-zh")
    assert all(path.endswith("config.json") for _, path, _ in hub.requests if path.startswith(FILES))


def test_a_misspelt_name_gets_a_suggestion(hub):
    with pytest.raises(DownloadError, match=r"no such file.*Did you mean 'ernie-doc-base-en'"):
        locate("ernie-doc-bsae-en")


def test_an_unreachable_hub(hub):
    hub.stop()
    with pytest.raises(DownloadError, match="cannot be fetched"):
        locate("ernie-3.0-nano-zh")


@pytest.mark.hub
def test_minilm_from_the_real_hub():
    try:
        weights = load_weights("sentence-transformers/all-MiniLM-L6-v2")
    except DownloadError as error:
        pytest.skip(str(error))
    assert (weights.config.hidden_size, weights.tokenizer.vocab_size) == (384, 30522)
    assert "unknown" not in weights.set_aside.values()


@pytest.mark.hub
def test_the_english_vocabulary_is_derived_once(tmp_path, monkeypatch):
    try:
        derive_english_vocabulary(tmp_path / "en")
    except DownloadError as error:
        pytest.skip(str(error))
    assert BPETokenizer(tmp_path / "en/vocab.txt").vocab_size == 50265
    monkeypatch.setattr("ernie.weights.english.fetch_file", pytest.fail)
    derive_english_vocabulary(tmp_path / "en")


@pytest.mark.hub
def test_english_ernie_doc_needs_no_vocabulary_flag():
    try:
        weights = random_weights(Overrides("large/en"))
    except DownloadError as error:
        pytest.skip(str(error))
    assert isinstance(weights.tokenizer, BPETokenizer)
