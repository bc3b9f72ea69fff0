"""The quick start, with a loopback server in place of every outside address."""

import io
import json
import random
import subprocess
import sys
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from helpers import CHECKOUT, FIXTURES, environment, words


@pytest.fixture
def run_imdb(tmp_path):
    (tmp_path / "site").mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    env = environment(
        ERNIE_PYTHON=sys.executable,
        ERNIE_PADDLE="cpu",
        IMDB_URL=f"http://127.0.0.1:{server.server_port}/aclImdb_v1.tar.gz",
        IMDB_DIR="",
        HF_HUB_OFFLINE="1",
        HF_HUB_CACHE=str(tmp_path / "hub"),
        no_proxy="127.0.0.1",
    )
    command = ["bash", CHECKOUT / "scripts/run_imdb.sh", "--max_steps", "2"]
    yield partial(subprocess.run, command, env=env, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_with_nothing_to_download_it_says_so_and_still_runs(run_imdb, tmp_path):
    result = run_imdb()
    assert result.returncode == 0, result.stderr
    assert "THIS IS NOT IMDB" in result.stderr and "RANDOM WEIGHTS" in result.stderr
    assert json.loads(result.stdout)["dev"]["documents"] == 60
    assert (tmp_path / "output/imdb/best/model.safetensors").is_file()


@pytest.mark.slow
def test_the_official_archive_is_converted(run_imdb, tmp_path):
    with tarfile.open(tmp_path / "site/aclImdb_v1.tar.gz", "w:gz") as archive:
        for folder in ("train/pos", "train/neg", "train/unsup", "test/pos", "test/neg"):
            for number in range(3):
                text = f'"Well"<br /><br />\t{words(random.Random(folder), 9)} {number}'.encode()
                member = tarfile.TarInfo(f"aclImdb/{folder}/{number}_7.txt")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text))
    result = run_imdb()
    assert json.loads(result.stdout)["dev"]["documents"] == 6, result.stderr
    rows = [line.split("\t") for line in (tmp_path / "data/imdb/train.txt").read_text().splitlines()[1:]]
    assert sorted(row[1] for row in rows) == list("000111") and all(row[3].startswith('"Well" w') for row in rows)


@pytest.mark.parametrize(
    ("model", "is_ernie_doc"),
    [
        ("ernie-doc-large-en", True),
        (FIXTURES / "reference/static", True),
        ("ernie-2.0-base-en", False),
        (FIXTURES / "huggingface/bert", False),
    ],
)
@pytest.mark.slow
def test_on_a_gpu_only_ernie_doc_gets_its_recipe(cards, fake_program, tmp_path, model, is_ernie_doc):
    cards(("NVIDIA A100", "8.0", "550.54.15"))
    passed_on = f'*run_classifier.py) echo "$@" ;; *gpu_passes.py) ;; *) exec "{sys.executable}" "$@" ;;'
    for name in ("train.txt", "test.txt"):
        (tmp_path / name).touch()
    stand_in = fake_program("stand-in", f'case "$1" in {passed_on} esac')
    env = environment(ERNIE_PYTHON=str(stand_in), ERNIE_PADDLE="", IMDB_DIR=str(tmp_path), HF_HUB_OFFLINE="1")
    command = ["bash", CHECKOUT / "scripts/run_imdb.sh", "--model", model]
    result = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "1 GPU(s)" in result.stderr
    assert ("learning_rate=7e-5" in result.stdout) == ("doc_stride=128" in result.stdout) == is_ernie_doc
    assert "--default=use_amp=true --default=amp_dtype=auto" in result.stdout
    if model == "ernie-2.0-base-en":
        own = subprocess.run([*command, "--use_amp", "true"], env=env, cwd=tmp_path, capture_output=True, text=True)
        assert "--use_amp true" in own.stdout and "amp_dtype" not in own.stdout
