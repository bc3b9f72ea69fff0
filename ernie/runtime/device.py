"""The choice between the GPU and the CPU."""

import json
import logging
import os
from itertools import count

from ernie.runtime.gpu_check import gpu_fault
from ernie.runtime.startup import start_paddle
from ernie.runtime.wheels import remedy, visible_cards
from tokenization.errors import InputError

log = logging.getLogger(__name__)

NO_GPU = "Paddle sees no GPU"
_votes = count()  # a process may run several jobs


def wanted_device(device: str, use_cuda: bool | None) -> str:
    """--device wins over the original's --use_cuda."""
    return "cpu" if device == "auto" and use_cuda is False else device


def launched_ranks() -> int:
    return int(os.environ.get("PADDLE_TRAINERS_NUM", "1")) if "PADDLE_TRAINER_ENDPOINTS" in os.environ else 1


def selected_gpu() -> str:
    """The one that the launcher gave this rank."""
    return os.environ.get("FLAGS_selected_gpus", "0").split(",")[0]  # noqa: SIM112 (Paddle's own spelling)


def choose_device(device: str = "auto", use_cuda: bool | None = None, together: bool = False) -> str:
    """Start Paddle on the device that the flags ask for, and return "cpu" or "gpu".

    With `together`, every rank of a launched job must call it, and all get the same answer.
    """
    start_paddle()
    import paddle

    wanted = wanted_device(device, use_cuda)
    gpu = f"gpu:{selected_gpu()}"
    obstacle = "it was told to use the CPU" if wanted == "cpu" else _obstacle(gpu)
    if together and launched_ranks() > 1:
        obstacles = _from_every_rank(obstacle)
        obstacle = obstacle or next((f"on rank {rank}, {one}" for rank, one in enumerate(obstacles) if one), None)
    if obstacle is None:
        paddle.set_device(gpu)
        return "gpu"
    if wanted == "gpu":
        advice = "Check nvidia-smi, or use --device cpu." if obstacle == NO_GPU else "Or use --device cpu."
        raise InputError(f"--device gpu: {obstacle}. {advice}")
    if wanted == "auto" and obstacle != NO_GPU:
        log.warning("Going on with the CPU: %s.", obstacle)
    elif wanted == "auto" and use_cuda:
        log.warning("--use_cuda true, but %s. Going on with the CPU.", NO_GPU)
    paddle.set_device("cpu")
    return "cpu"


def _obstacle(gpu: str) -> str | None:
    """Why that GPU cannot be used, with the card, the wheel and the remedy. None if it can."""
    import paddle

    has_cuda = paddle.is_compiled_with_cuda()
    seen = has_cuda and paddle.device.cuda.device_count() > 0
    if seen and gpu_fault(gpu) is None:
        return None
    cards = visible_cards()
    if not seen and not cards:
        return NO_GPU
    wheel = f"paddlepaddle{'-gpu' * has_cuda} {paddle.__version__}"
    fault = gpu_fault(gpu) if seen else "it does not see the card" if has_cuda else "that is the CPU build"
    names = ", ".join(map(str, dict.fromkeys(cards))) or gpu
    advice = remedy(cards) if cards else "Install the wheel that suits the card: python scripts/install_paddle.py"
    return f"{wheel} cannot use {names}, as {fault}. {advice}"


def _from_every_rank(value: str | None) -> list[str | None]:
    """Through the store where the ranks meet, since the backend for collectives depends on the answer."""
    import paddle

    store, vote = paddle.base.core.create_or_get_global_tcp_store(), next(_votes)
    rank, ranks = int(os.environ["PADDLE_TRAINER_ID"]), range(launched_ranks())
    store.set(f"ernie/device/{vote}/{rank}", json.dumps(value))
    values = [json.loads(store.get(f"ernie/device/{vote}/{other}")) for other in ranks]
    store.set(f"ernie/read/{vote}/{rank}", "1")
    for other in ranks if rank == 0 else ():  # the store lives in rank 0, which may be about to stop
        store.wait(f"ernie/read/{vote}/{other}")
    return values
