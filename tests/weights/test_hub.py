import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers import FIXTURES
from huggingface_hub import constants

from ernie.models.loading import Overrides, load_weights, random_weights
from ernie.weights import DownloadError, derive_english_vocabulary, locate
from ernie.weights.hub import cached_model, fetch_file
from ernie.weights.sentence_transformers import read_pipeline
from tokenization import BPETokenizer, InputError

REPOSITORY = "nghuyong/ernie-3.0-nano-zh"
FIRST, SECOND = "a" * 40, "b" * 40  # revisions
EMBEDDER = FIXTURES / "families/distilbert"  # it has a pooling module and a dense one


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class HubHandler(BaseHTTPRequestHandler):
    """Answers as the hub does for one repository. The last of `server.revisions` is its main branch."""

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        request = f"{self.command} {path}"
        hub.requests.append(request)
        status, commit, body = self.answer(path)
        if fault := hub.fault(request):
            status, body = fault, b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def answer(self, path):
        if REPOSITORY not in path:
            return 404, "", b""
        kind, revision, *name = path.partition(f"{REPOSITORY}/")[2].split("/")
        commit = list(self.server.revisions)[-1] if revision == "main" else revision
        files = self.server.revisions[commit]
        if kind == "resolve":
            content = files.get("/".join(name))
            return (404, commit, b"") if content is None else (200, commit, content)
        if kind == "tree":
            listing = [{"type": "file", "path": name, "size": len(files[name]), "oid": "0" * 40} for name in files]
        else:
            listing = {"id": REPOSITORY, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        return 200, commit, json.dumps(listing).encode()

    def log_message(self, *_arguments):
        pass


@pytest.fixture
def hub(huggingface, tmp_path, monkeypatch):
    """A stand-in for the hub, which offers the tiny BERT under a published name."""
    hub = ThreadingHTTPServer(("127.0.0.1", 0), HubHandler)
    hub.files = files_in(huggingface / "bert")
    hub.revisions, hub.requests, hub.fault = {FIRST: hub.files}, [], lambda request: None
    url = f"http://127.0.0.1:{hub.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()

    def stop():
        hub.shutdown()
        hub.server_close()

    hub.stop = stop
    yield hub
    stop()


@pytest.fixture
def earlier_cache(hub):
    """The embedder as an earlier release cached it for training: no list of files, and nothing for `embed`."""
    hub.revisions[FIRST] = files_in(EMBEDDER)
    root = Path(constants.HF_HUB_CACHE, "models--nghuyong--ernie-3.0-nano-zh")
    left_out = shutil.ignore_patterns("modules.json", "*sentence*.json", "?_*")
    folder = shutil.copytree(EMBEDDER, root / "snapshots" / FIRST, ignore=left_out)
    (root / "refs").mkdir()
    (root / "refs/main").write_text(FIRST)
    return folder


def assert_is_the_embedder(folder):
    found, expected = read_pipeline(folder), read_pipeline(EMBEDDER)
    assert found.modes == expected.modes and len(found.steps) == len(expected.steps) > 0


def test_only_needed_files_are_fetched_and_only_once(hub):
    hub.files |= {"onnx/model.onnx": b"large", "onnx/config.json": b"{}", "tf_model.h5": b"large"}
    assert load_weights("ernie-3.0-nano-zh").tokenizer.vocab_size == 20
    hub.requests.clear()
    folder = locate("ernie-3.0-nano-zh")
    assert files_in(folder).keys() == {"config.json", "tokenizer_config.json", "vocab.txt", "model.safetensors"}
    assert load_weights("ernie-3.0-nano-zh").labels == ["neg", "mixed", "pos"]
    assert read_pipeline(folder) is None
    assert not hub.requests


def test_a_model_without_safetensors(hub):
    del hub.files["model.safetensors"]
    assert (locate("ernie-3.0-nano-zh") / "pytorch_model.bin").is_file()


def test_an_interrupted_download_of_shards_is_finished_by_the_next_call(hub):
    index = {"weight_map": {"first": "model-1-of-2.safetensors", "second": "model-2-of-2.safetensors"}}
    shards = {name: name.encode() for name in index["weight_map"].values()}
    del hub.files["model.safetensors"]
    hub.files |= shards | {"model.safetensors.index.json": json.dumps(index).encode()}
    hub.fault = lambda request: 400 if "2-of-2" in request else None
    with pytest.raises(DownloadError, match="cannot be fetched"):
        locate(REPOSITORY)
    assert cached_model(REPOSITORY) is None
    hub.fault = lambda request: None
    fetched = files_in(locate(REPOSITORY))
    assert shards.items() <= fetched.items() and "pytorch_model.bin" not in fetched


def test_simultaneous_callers_share_one_download(hub):
    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(locate, [REPOSITORY] * 4))
    assert (folder / "model.safetensors").read_bytes() == hub.files["model.safetensors"]
    assert hub.requests.count(f"GET /{REPOSITORY}/resolve/{FIRST}/model.safetensors") == 1


def test_a_rate_limit_on_any_request_is_waited_out(hub, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    hub.fault = lambda request: 429 if hub.requests.count(request) <= 2 else None
    assert load_weights(REPOSITORY).labels == ["neg", "mixed", "pos"]


def test_files_come_from_one_revision_when_main_moves_during_the_download(hub):
    def move_main(request):
        if request.endswith("/config.json"):
            hub.revisions[SECOND] = hub.files | {"vocab.txt": b"other words", "model.safetensors": b"other weights"}

    hub.fault = move_main
    assert files_in(locate(REPOSITORY)).items() <= hub.files.items()


def test_a_fetched_model_embeds_offline(hub):
    hub.revisions[FIRST] = files_in(EMBEDDER) | {"2_Dense/pytorch_model.bin": b"another format"}
    folder = locate(REPOSITORY)
    hub.stop()
    assert_is_the_embedder(folder)
    assert not (folder / "2_Dense/pytorch_model.bin").exists()


def test_a_model_that_an_earlier_release_cached_needs_no_request(hub, earlier_cache):
    mark = earlier_cache.parents[1] / ".no_exist" / FIRST / "modules.json"
    mark.parent.mkdir(parents=True)
    mark.touch()
    assert locate(REPOSITORY) == earlier_cache and read_pipeline(earlier_cache) is None
    assert not hub.requests


def test_an_earlier_cache_is_completed_from_its_own_revision(hub, earlier_cache):
    hub.revisions[SECOND] = hub.revisions[FIRST] | {"modules.json": b"[]"}
    assert_is_the_embedder(earlier_cache)
    hub.stop()
    assert_is_the_embedder(locate(REPOSITORY))


def test_the_pooling_is_not_guessed_when_an_earlier_cache_cannot_be_completed(hub, earlier_cache):
    hub.fault = lambda request: 400 if "/tree/" in request else None
    with pytest.raises(DownloadError, match=r"modules\.json is not in the cache"):
        read_pipeline(earlier_cache)
    hub.stop()
    with pytest.raises(DownloadError, match=r"modules\.json is not in the cache"):
        read_pipeline(earlier_cache)


def test_a_single_file_is_fetched_once(hub):
    with pytest.raises(DownloadError, match=r"has no merges\.txt"):
        fetch_file(REPOSITORY, "merges.txt")
    path = fetch_file(REPOSITORY, "vocab.txt")
    hub.stop()
    assert fetch_file(REPOSITORY, "vocab.txt") == path and path.read_bytes() == hub.files["vocab.txt"]


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub):
    hub.files["config.json"] = b'{"model_type": "gpt2"}'
    with pytest.raises(InputError, match="'gpt2' is not supported"):
        load_weights(REPOSITORY)
    assert all(request.endswith("config.json") for request in hub.requests if "/resolve/" in request)


def test_an_unwritable_cache_names_the_remedy(hub):
    Path(constants.HF_HUB_CACHE).write_text("a file where the folder should be")
    with pytest.raises(DownloadError, match="set HF_HOME"):
        locate(REPOSITORY)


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
