"""The trial step on a GPU. Paddle is made to claim one; the child process finds out the truth."""

import json

import pytest
from helpers import CHECKOUT, python
from recorded import paddle

from ernie.runtime import choose_device, gpu_check
from tokenization import InputError

pytestmark = pytest.mark.skipif(
    paddle.is_compiled_with_cuda() and paddle.device.cuda.device_count() > 0, reason="needs a machine without a GPU"
)
H100 = ("NVIDIA H100 80GB HBM3", "9.0", "560.35.03")


@pytest.fixture(autouse=True)
def forget():
    gpu_check.gpu_fault.cache_clear()


def test_a_device_that_works_passes():
    assert gpu_check.gpu_fault("cpu") is None


@pytest.mark.parametrize(
    ("child", "fault"),
    [
        ("import os; os.abort()", "failed (exit status -6)"),
        ("raise RuntimeError('Cannot load cudnn shared library')", "Cannot load cudnn"),
        ("print([[[1, 2]], [[0, 0]]])", "other values"),
        ("print('[[[1, 2]], [[1, NaN]]]')", "other values"),
        ("import sys; sys.exit('W0616 x.cc:96] The GPU architecture in your machine is Hopper')", "is Hopper"),
    ],
)
def test_aborts_and_wrong_values_are_faults(monkeypatch, child, fault):
    monkeypatch.setattr(gpu_check, "CHILD", child)
    assert fault in gpu_check.gpu_fault("gpu:0")


def test_auto_goes_on_with_the_cpu_and_gpu_stops(monkeypatch, cards, caplog):
    cards(H100)
    monkeypatch.setattr(paddle, "is_compiled_with_cuda", lambda: True)
    monkeypatch.setattr(paddle.device.cuda, "device_count", lambda: 1)
    assert choose_device("auto") == "cpu"
    assert "Going on with the CPU" in caplog.text and "H100" in caplog.text
    with pytest.raises(InputError, match=rf"paddlepaddle-gpu {paddle.__version__} cannot use NVIDIA H100.*/cu126/"):
        choose_device("gpu")


RANK = """
import json, os, pathlib
from ernie.runtime import device
from tokenization import InputError
rank = os.environ["PADDLE_TRAINER_ID"]
device._obstacle = lambda gpu: "its card has no kernels" if rank == "1" else None
found = [device.choose_device("auto", together=True)]
try:
    device.choose_device("gpu", together=True)
except InputError as error:
    found.append(str(error))
pathlib.Path(f"found.{rank}").write_text(json.dumps(found))
"""


@pytest.mark.slow
def test_one_ranks_fault_decides_for_all(tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    result = python(CHECKOUT / "lanch.py", "--nproc_per_node", 2, "rank.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    for rank in range(2):
        chosen, refusal = json.loads((tmp_path / f"found.{rank}").read_text())
        assert chosen == "cpu" and "its card has no kernels" in refusal
    assert "on rank 1" in result.stderr


def test_paddles_warnings_are_not_hidden(monkeypatch):
    monkeypatch.delenv("GLOG_minloglevel", raising=False)
    code = "import os; from ernie.runtime import start_paddle; start_paddle(); print(os.environ['GLOG_minloglevel'])"
    assert int(python("-c", code).stdout) <= 1
