from pathlib import Path

import pytest

from tokenization import load_tokenizer, write_english_vocabulary

FIXTURES = Path(__file__).parents[1] / "fixtures" / "tokenizers"
SHARED = Path(__file__).parents[3] / "shared"


@pytest.fixture(scope="session")
def recorded():
    return FIXTURES


@pytest.fixture(scope="session")
def shared_folder():
    if not (SHARED / "reference").is_dir():
        pytest.skip("needs the folder `shared` beside the checkout")
    return SHARED


@pytest.fixture(scope="session", params=["bpe", "wordpiece", "characters", "sentencepiece", "huggingface"])
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def tiny_tokenizer(kind):
    return load_tokenizer(FIXTURES / "format_1" / kind)


@pytest.fixture(scope="session")
def hub_file():
    hub = pytest.importorskip("huggingface_hub")

    def fetch(model, name):
        cached = hub.try_to_load_from_cache(model, name)
        try:
            return Path(cached if isinstance(cached, str) else hub.hf_hub_download(model, name))
        except Exception as error:  # Which one depends on the hub client's HTTP library.
            pytest.skip(f"cannot download {model}/{name}: {error}")

    return fetch


@pytest.fixture(scope="session")
def english_folder(hub_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("english")
    write_english_vocabulary(
        folder,
        hub_file("FacebookAI/roberta-base", "vocab.json"),
        hub_file("openai-community/gpt2", "vocab.json"),
        hub_file("openai-community/gpt2", "merges.txt"),
    )
    return folder
