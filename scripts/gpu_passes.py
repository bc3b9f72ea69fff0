"""Exits with 1 if the GPU build of Paddle is installed but fails its trial step."""

import sys

from ernie.runtime import start_paddle
from ernie.runtime.gpu_check import gpu_fault

if __name__ == "__main__":
    start_paddle()
    import paddle

    sys.exit(paddle.is_compiled_with_cuda() and gpu_fault("gpu:0") is not None)
