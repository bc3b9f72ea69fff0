import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_equal

from ernie.models.loading import load_weights
from ernie.weights import DownloadError, download, downloads, sources
from tokenization import InputError

CONTENT = bytes(range(256)) * 400


@pytest.fixture
def url(server):
    server.files["/data.bin"] = CONTENT
    return f"{server.url}/data.bin"


def test_simultaneous_callers_share_one_download(url, server, cache):
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(download, [url] * 4))
    assert path.read_bytes() == CONTENT and path.is_relative_to(cache) and path.name == "data.bin"
    assert len(server.requests) == 1


@pytest.mark.parametrize("fault", [429, 503, "cut"])
def test_a_fault_is_retried(fault, url, server, monkeypatch):
    monkeypatch.setattr(downloads, "ATTEMPTS", 2)
    server.faults = [fault]
    assert download(url).read_bytes() == CONTENT


def test_a_stalled_server_times_out(url, server, monkeypatch):
    monkeypatch.setattr(downloads, "TIMEOUT", 0.2)
    server.faults = ["stall"]
    with pytest.raises(DownloadError, match="stopped answering"):
        download(url)


def test_a_failed_download_leaves_nothing_behind(url, server, cache):
    server.faults = ["cut"]
    with pytest.raises(DownloadError, match="broke off"):
        download(url)
    assert [path.name for path in cache.glob("downloads/*/*") if path.suffix != ".lock"] == []


def test_what_a_killed_download_left_is_removed(url):
    leftover = downloads.cached_path(url).with_name(".data.bin.partial-1234")
    leftover.mkdir(parents=True)
    (leftover / "half").write_bytes(CONTENT[:100])
    assert download(url).read_bytes() == CONTENT and not leftover.exists()


def test_files_are_looked_for_where_earlier_releases_cached_them(cache):
    earlier = cache / "downloads/7edc649ed375b5bc/vocab.txt"
    assert downloads.cached_path("https://bj.bcebos.com/paddlenlp/models/transformers/ernie/vocab.txt") == earlier


def test_a_download_is_as_readable_as_any_new_file(url, tmp_path):
    (tmp_path / "new").touch()
    assert download(url).stat().st_mode == (tmp_path / "new").stat().st_mode


def test_a_missing_file_is_reported_with_the_answer_of_the_server(server):
    with pytest.raises(DownloadError, match=r"/missing: cannot be downloaded \(the server answered 404 Not Found\)"):
        download(f"{server.url}/missing")


@pytest.mark.parametrize("address", ["http://", "http://[", "no-scheme/data.bin"])
def test_an_unusable_address_is_reported(address):
    with pytest.raises(DownloadError, match="address"):
        download(address)


def test_an_unreachable_host(url, server):
    server.stop()
    with pytest.raises(DownloadError, match="cannot be reached"):
        download(url)


def test_an_unwritable_cache_names_the_remedy(url, cache):
    cache.write_text("a file where the folder should be")
    with pytest.raises(InputError, match="set ERNIE_CACHE"):
        download(url)


def test_an_error_page_does_not_stay_in_the_cache(server, static, tmp_path):
    server.files["/model.tar.gz"] = b"<html>Please log in</html>"
    with pytest.raises(InputError, match="damaged"):
        load_weights(f"{server.url}/model.tar.gz")
    archive = shutil.make_archive(tmp_path / "model", "gztar", static)
    server.files["/model.tar.gz"] = Path(archive).read_bytes()
    assert_equal(load_weights(f"{server.url}/model.tar.gz").tensors, load_weights(static).tensors)


def test_a_published_name_falls_back_and_then_needs_no_network(server, static, paddlenlp, monkeypatch):
    files = [static / "vocab.txt", static / "ernie_config.json", paddlenlp / "ernie_doc/model_state.pdparams"]
    server.files = {f"/port/{file.name}": file.read_bytes() for file in files}
    addresses = [[f"{server.url}/gone.tar.gz"], [server.url + path for path in server.files]]
    monkeypatch.delenv("ERNIE_MIRROR")
    monkeypatch.setitem(sources.PUBLISHED_ADDRESSES, "stand-in", addresses)
    assert load_weights("stand-in").tokenizer.vocab_size == 128
    server.requests.clear()
    load_weights("stand-in")
    assert not server.requests

    monkeypatch.setitem(sources.PUBLISHED_ADDRESSES, "stand-in", addresses[:1])
    with pytest.raises(DownloadError, match=r"none of its addresses works.*gone\.tar\.gz"):
        load_weights("stand-in")
