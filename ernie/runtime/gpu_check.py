"""Proves that a GPU computes what the CPU does. It runs in a child process, since a wrong wheel can abort."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

from ernie.runtime.startup import start_paddle

SECONDS = 600  # a driver may first have to compile the kernels for its card
TOLERANCE = 0.02  # of each result's size. Recent cards round products to TF32; a missing kernel leaves zeros or noise
CHILD = "from ernie.runtime.gpu_check import report; report({!r})"
FLASH_CHILD = "from ernie.runtime.gpu_check import report_flash_attention; report_flash_attention({!r})"
FLASH_TOLERANCE = 0.05  # bfloat16 keeps 8 bits
FLASH_ROWS = ((0, 3, 40), (0, 2, 37))  # the bounds of two rows of queries, and of their keys


@cache
def gpu_fault(device: str) -> str | None:
    """What is wrong with a device such as "gpu:0", or None."""
    return _fault(CHILD.format(device), TOLERANCE)


@cache
def flash_attention_fault(device: str) -> str | None:
    """The same for FlashAttention, a library of its own that a build may lack, or have only for other cards."""
    return _fault(FLASH_CHILD.format(device), FLASH_TOLERANCE)


def _fault(program: str, tolerance: float) -> str | None:
    """The program prints the results that it expected and those that it found."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
    try:
        child = subprocess.run(
            [sys.executable, "-c", program],
            env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"a trial step did not finish in {SECONDS} seconds"
    try:
        expected, found = json.loads(child.stdout.splitlines()[-1])
    except (IndexError, ValueError):
        return f"a trial step failed ({_cause(child.stderr) or f'exit status {child.returncode}'})"
    for ours, theirs in zip(map(np.array, expected), map(np.array, found), strict=True):
        if not np.abs(ours - theirs).max() <= tolerance * np.abs(ours).max():
            cause = _cause(child.stderr)
            return "a trial step gave other values than on the CPU" + (f" ({cause})" if cause else "")
    return None


def report(device: str) -> None:
    start_paddle()
    print(json.dumps([trial_step("cpu"), trial_step(device)]))


def trial_step(device: str) -> list[list[float]]:
    """The output and gradients of a small attention layer, which needs cuBLAS, cuDNN and Paddle's own kernels."""
    import paddle
    from paddle.nn import functional

    paddle.set_device(device)
    generator = np.random.default_rng(0)
    weights = [
        paddle.to_tensor(generator.standard_normal(shape, np.float32) / 4, stop_gradient=False)
        for shape in ((8, 16), (16, 16))
    ]
    x = functional.layer_norm(functional.embedding(paddle.to_tensor([3, 1, 4, 1, 5]), weights[0]), [16])
    output = functional.gelu(functional.softmax(paddle.matmul(x @ weights[1], x, transpose_y=True) / 4) @ x)
    output.square().sum().backward()
    return [tensor.numpy().ravel().tolist() for tensor in (output, *(weight.grad for weight in weights))]


def report_flash_attention(device: str) -> None:
    start_paddle()
    expected = attention_trial("cpu", "float32")
    print(json.dumps([expected * 2, attention_trial(device, "float16") + attention_trial(device, "bfloat16")]))


def attention_trial(device: str, dtype: str) -> list[list[float]]:
    """The output and gradients of attention on rows that lie end to end: plainly in float32, and otherwise fused."""
    import paddle
    from paddle.nn.functional.flash_attention import flash_attn_unpadded

    paddle.set_device(device)
    generator, (queries, keys), scale = np.random.default_rng(0), FLASH_ROWS, 1 / 8
    inputs = [
        paddle.to_tensor(generator.standard_normal((bounds[-1], 2, 64), np.float32), stop_gradient=False)
        for bounds in (queries, keys, keys)
    ]
    if dtype == "float32":
        q, k, v = (x.transpose([1, 0, 2]) for x in inputs)
        row_of_query, row_of_key = (np.repeat([0, 1], np.diff(bounds)) for bounds in FLASH_ROWS)
        apart = paddle.to_tensor((row_of_query[:, None] != row_of_key) * np.float32(-1e4))
        weights = paddle.nn.functional.softmax(paddle.matmul(q, k, transpose_y=True) * scale + apart)
        output = (weights @ v).transpose([1, 0, 2])
    else:
        bounds = (paddle.to_tensor(np.array(one, np.int32)) for one in FLASH_ROWS)
        longest = (int(np.diff(one).max()) for one in FLASH_ROWS)
        output = flash_attn_unpadded(*(x.astype(dtype) for x in inputs), *bounds, *longest, scale)[0].astype("float32")
    output.square().sum().backward()
    return [tensor.numpy().ravel().tolist() for tensor in (output, *(x.grad for x in inputs))]


def _cause(errors: str) -> str:
    """The line of Paddle's long output that tells most."""
    for pattern in (r"(?:Mismatched|The) GPU [Aa]rchitecture.*", r"\w*Error: .*"):
        if found := re.findall(pattern, errors):
            return found[-1].strip()[:300]
    return ""
