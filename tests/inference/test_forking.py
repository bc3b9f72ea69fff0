"""Work, fork, and work again, as under `multiprocessing` or `gunicorn --preload`."""

import os

import pytest
from helpers import FIXTURES, python, tiny_flags

import ernie

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# The child ends through the interpreter's own exit, as gunicorn's workers do. The alarm ends one that hangs.
FORK = """
import os, signal, sys
expected = work()
if not (child := os.fork()):
    signal.alarm(20)
    sys.exit(0 if work() == expected else "The child's answers differ.")
status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
assert status == 0, f"The child ended with {status}."
assert work() == expected
"""
TOKENIZE = """
import pathlib, sys, tokenization
tokenizers = [tokenization.load_tokenizer(folder) for folder in pathlib.Path(sys.argv[1]).iterdir() if folder.is_dir()]
def work():
    texts = ["a good film"] * 64
    return [one.encode_batch(texts, offsets)[-1].ids.tolist() for one in tokenizers for offsets in (False, True)]
"""
PREDICT = """
import sys, sklearn, ernie  # scikit-learn turns off OpenMP's handling of forks
model = ernie.load(sys.argv[1], device="cpu")
def work():
    return model.predict(["w5 w6 " * 200] * 8), model.predict(["w5 " * 100])
"""


def assert_survives_a_fork(script, argument, **variables):
    result = python("-c", script + FORK, argument, env={"OMP_NUM_THREADS": "2", **variables})
    assert result.returncode == 0, result.stderr


def test_every_tokenizer_survives_a_fork():
    assert_survives_a_fork(TOKENIZE, FIXTURES / "tokenizers/format_1", TOKENIZERS_PARALLELISM="true")


@pytest.fixture(scope="module")
def model(reviews, tmp_path_factory):
    """Wide enough for several threads and the CPU's kernels."""
    folder = tmp_path_factory.mktemp("forked")
    config = {"hidden_size": 256, "intermediate_size": 1024, "max_position_embeddings": 128, "num_hidden_layers": 1}
    ernie.train(**tiny_flags("ernie", (reviews[0], None), folder, config, max_steps=1, memory_len=0))
    return folder / "run/best"


@pytest.mark.slow
@pytest.mark.parametrize("export", [None, "onnx", "paddle"])
def test_a_model_survives_a_fork(export, model, tmp_path):
    if export == "onnx":
        pytest.importorskip("paddle2onnx")
    if export:
        ernie.export(model=model, output=tmp_path / export, format=export)
    assert_survives_a_fork(PREDICT, tmp_path / export if export else model)
